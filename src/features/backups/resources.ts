// The CronJob that takes a snapshot of each claim, with its VolumeSnapshotClass, RBAC and NetworkPolicy.
import { CustomResource } from "@pulumi/kubernetes/apiextensions/customResource";
import { CronJob } from "@pulumi/kubernetes/batch/v1";
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import type { batch } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import { isUndefined } from "lodash";
import { clients } from "../../clients";
import { ifFound } from "../../clients/errors";
import { SNAPSHOT_CLASS } from "../../clients/kubernetes/kinds";
import type { Connection } from "../../clients/kubernetes/stateful-set";
import { readShippedFiles } from "../../common/shipped-file";
import { CLAIM } from "../../core/names";
import { commonPodSpec, CONTAINER_DEFAULTS } from "../../core/pod";
import type { WebConfig } from "../../stack/config/schema";
import type { CreateContext } from "../../stack/feature";
import type { BackupsConfig } from "./keys";
import { BACKUP, clusterWideName, DRIVER, JOB_IMAGE, JOB_MINUTES } from "./names";
import { createRbac } from "./rbac";

const SCRIPT = "take-backups.mjs";
const JOB_FILES = [SCRIPT, "loop.cjs", "next-step.cjs"];
const SNAPSHOT_API_SECONDS = 300;
const SELECTOR = { "app.kubernetes.io/name": BACKUP };

export function createBackups(
  config: WebConfig,
  backups: BackupsConfig,
  { metadata: shared, provider, connection }: CreateContext,
): pulumi.CustomResource[] {
  const metadata = { ...shared, name: BACKUP, labels: { ...config.labels, ...SELECTOR } };
  // Taking the name from the Namespace's output makes Pulumi delete the cluster-scoped objects in a cluster rebuild.
  const clusterWide = { ...metadata, namespace: undefined, name: shared.namespace.apply(clusterWideName) };

  const snapshotApi = waitForSnapshotApi(connection).then((): pulumi.Resource[] => []);
  const snapshotClass = new CustomResource(
    "backup",
    {
      apiVersion: "snapshot.storage.k8s.io/v1",
      kind: "VolumeSnapshotClass",
      metadata: clusterWide,
      driver: DRIVER,
      // DigitalOcean's VolumeSnapshotClass has the policy Delete, which would delete the backups with the namespace.
      deletionPolicy: "Retain",
    },
    { provider, dependsOn: snapshotApi },
  );
  const data = readShippedFiles(`${__dirname}/job`, JOB_FILES);
  const script = new ConfigMap("backup", { metadata, data }, { provider });
  // The job's egress stays open: DOKS supports no rule that selects the API server, whose port varies by cluster.
  const denyIngress = { podSelector: { matchLabels: SELECTOR }, policyTypes: ["Ingress"] };
  const policy = new NetworkPolicy("backup", { metadata, spec: denyIngress }, { provider });
  const prerequisites = [snapshotClass, script, policy, ...createRbac(metadata, clusterWide, provider)];

  const spec = {
    schedule: backups.schedule,
    timeZone: "Etc/UTC",
    concurrencyPolicy: "Forbid",
    successfulJobsHistoryLimit: 1,
    failedJobsHistoryLimit: 1,
    jobTemplate: { metadata: { labels: metadata.labels }, spec: jobSpec(config, backups, metadata.labels) },
  };
  return [...prerequisites, new CronJob("backup", { metadata, spec }, { provider, dependsOn: prerequisites })];
}

function jobSpec(web: WebConfig, { keep }: BackupsConfig, labels: Record<string, string>): batch.v1.JobSpec {
  const variables = {
    CLAIM_PREFIX: `${CLAIM}-${web.name}-`,
    KEEP: String(keep),
    SNAPSHOT_CLASS: clusterWideName(web.namespace),
    // The script times out before the Job's deadline, so that it can log the cause.
    WAIT_MINUTES: String(JOB_MINUTES - 5),
    NODE_EXTRA_CA_CERTS: "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
  };
  const container = {
    ...CONTAINER_DEFAULTS,
    name: "backup",
    image: JOB_IMAGE,
    command: ["node", `/etc/doks-nginx/${SCRIPT}`],
    env: [
      ...Object.entries(variables).map(([name, value]) => ({ name, value })),
      { name: "JOB_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.labels['job-name']" } } },
    ],
    volumeMounts: [{ name: "script", mountPath: "/etc/doks-nginx", readOnly: true }],
    resources: {
      requests: { cpu: "10m", memory: "64Mi", "ephemeral-storage": "16Mi" },
      limits: { memory: "256Mi", "ephemeral-storage": "64Mi" },
    },
  };
  return {
    activeDeadlineSeconds: JOB_MINUTES * 60,
    // The script retries by itself. Kubernetes reruns the pod only after a disruption, such as a node drain.
    backoffLimit: 0,
    podFailurePolicy: {
      rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }],
    },
    template: {
      metadata: { labels },
      spec: {
        ...commonPodSpec(web),
        serviceAccountName: BACKUP,
        automountServiceAccountToken: true,
        restartPolicy: "Never",
        containers: [container],
        volumes: [{ name: "script", configMap: { name: BACKUP } }],
      },
    },
  };
}

/** Waits for the snapshot CRDs, which DOKS may install after a new cluster is ready. A timeout is not an error. */
export async function waitForSnapshotApi(connection: Connection): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet) return;
  const { clock } = clients();
  const deadline = clock.now() + SNAPSHOT_API_SECONDS * 1000;
  const classes = statefulSet.kubernetes.objects(SNAPSHOT_CLASS);
  const isMissing = (): Promise<boolean> => ifFound(classes.list()).then(isUndefined, () => false);
  while ((await isMissing()) && clock.now() < deadline) await clock.sleep(3000);
}
