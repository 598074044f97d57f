// Tests web.podTemplate. The scenario `pod-template` runs the manual's examples in real pods.
import { get } from "lodash";
import YAML from "yaml";
import doksNginx from "../../index";
import { amountOf, canonicalQuantity } from "../../src/common/quantities";
import { deploy, type Run } from "../mocks/deploy";
import { EXAMPLES } from "./pod-examples";

const withTemplate = (yaml: string, web: object = {}) =>
  deploy({ config: { web: { ...web, podTemplate: YAML.parse(yaml) } } });
const inNginx = (fields: string) => `spec: { containers: [{ name: nginx, ${fields} }] }`;
const inSidecar = (fields: string) => `spec: { containers: [{ name: agent, image: "agent:1", ${fields} }] }`;
const specOf = (run: Run, kind: string, name?: string): unknown => get(run.one(kind, name), "inputs.spec");
const podOf = (run: Run): unknown => get(specOf(run, "StatefulSet"), "template");
const containing = (item: object) => expect.arrayContaining([expect.objectContaining(item)]);

describe("the manual's example", () => {
  const EXPECTED: Record<string, object> = {
    "Change the pods": {
      metadata: { annotations: { team: "shop" } },
      spec: { containers: [{ name: "nginx", env: [{ name: "TZ", value: "UTC" }], readinessProbe: {} }] },
    },
    "Add a sidecar": {
      spec: {
        containers: [
          { name: "nginx" },
          {
            name: "disk-report",
            resources: { requests: { cpu: "10m", memory: "16Mi" } },
            securityContext: { readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
          },
        ],
      },
    },
    "Add an init container": {
      spec: {
        initContainers: [
          { name: "publish" },
          { name: "describe-pod", securityContext: { allowPrivilegeEscalation: false } },
        ],
      },
    },
    "Add a port": { spec: { containers: [{ ports: [{ containerPort: 80 }, { containerPort: 8080 }] }] } },
    "Spread the pods over nodes": { spec: { topologySpreadConstraints: [{ maxSkew: 1 }] } },
    "Add a volume": {
      spec: { containers: [{ volumeMounts: containing({ name: "cache", mountPath: "/var/cache/site" }) }] },
    },
  };

  test("list is complete", () => expect(Object.keys(EXAMPLES)).toEqual(Object.keys(EXPECTED)));

  test.each(Object.keys(EXPECTED))("'%s' reaches the pods", async (title) => {
    const run = await deploy({ config: { web: EXAMPLES[title] } });
    expect([run.error, run.warned]).toEqual([undefined, []]);
    expect(podOf(run)).toMatchObject(EXPECTED[title]);
  });
});

test("nginx's port is opened within the cluster, a sidecar's stays closed, and neither reaches the load balancer", async () => {
  const run = await withTemplate(
    `spec:
       containers:
         - { name: nginx, ports: [{ containerPort: 8080 }] }
         - { name: agent, image: "agent:1", ports: [{ containerPort: 9113 }] }`,
    { loadBalancer: true },
  );
  expect(specOf(run, "Service", "headless")).toMatchObject({ ports: [{ port: 80 }, { name: "tcp-8080", port: 8080 }] });
  expect(specOf(run, "NetworkPolicy")).toMatchObject({
    ingress: [{ ports: [{ port: 80 }] }, { ports: [{ port: 8080 }] }],
  });
  expect(specOf(run, "Service", "public")).toMatchObject({ ports: [{ port: 80 }] });
});

test("values are read as people type them", async () => {
  const run = await withTemplate(`
    metadata: { annotations: { scrape: true, port: 9113, empty: } }
    spec:
      terminationGracePeriodSeconds: "45"
      priorityClassName:
      containers:
        - name: " agent "
          image: agent:1
          imagePullPolicy: always
          args: [--workers, 2]
          env: [{ name: DEBUG, value: false }, { name: PADDED, value: " a " }]
          ports: [{ containerPort: "9113", protocol: tcp }]
          resources: { requests: { cpu: 0.1, memory: 2048ki } }
          securityContext: { readOnlyRootFilesystem: "False" }`);
  expect(podOf(run)).toMatchObject({
    metadata: { annotations: { scrape: "true", port: "9113", empty: "" } },
    spec: { terminationGracePeriodSeconds: 45 },
  });
  expect(get(podOf(run), "spec.containers[1]")).toMatchObject({
    name: "agent",
    imagePullPolicy: "Always",
    args: ["--workers", "2"],
    env: [{ value: "false" }, { value: " a " }],
    ports: [{ containerPort: 9113, protocol: "TCP" }],
    resources: { requests: { cpu: "100m", memory: "2Mi" } },
    securityContext: { readOnlyRootFilesystem: false, allowPrivilegeEscalation: false },
  });
  expect(podOf(run)).not.toHaveProperty("spec.priorityClassName");
});

test.each([
  ["0.5", 0.5, "500m"],
  ["1000m", 1, "1"],
  ["1.5Gi", 1.5 * 2 ** 30, "1536Mi"],
  ["64 MiB", 2 ** 26, "64Mi"],
  ["2000M", 2e9, "2G"],
  ["1e3", 1000, "1k"],
  ["64MB", NaN, undefined],
])("the quantity %s is %d, and is stored as %s", (text, amount, stored) => {
  expect([amountOf(text), canonicalQuantity(text)]).toEqual([amount, stored]);
});

test.each([
  ["unknown-key", "containers", "containers: []", "It belongs under spec"],
  ["unknown-key", "spec.image", "spec: { image: busybox }", "It belongs in an item of spec.containers"],
  ["unknown-key", "spec.initContainer", "spec: { initContainer: [] }", "Did you mean initContainers?"],
  ["unknown-key", "spec.containers[0].env[0].Value", inNginx("env: [{ name: A, Value: b }]"), "Did you mean value?"],
  ["invalid-value", "spec.containers[0].env", inNginx("env: { TZ: UTC }"), "not a list"],
  ["invalid-value", "spec.containers[0].name", "spec: { containers: [{ image: a }] }", "missing"],
  [
    "invalid-value",
    "spec.containers[0].resources.limits.memory",
    inSidecar("resources: { limits: { memory: 64m } }"),
    "64Mi",
  ],
  [
    "invalid-value",
    "spec.containers[0].resources.limits.memory",
    inNginx("resources: { limits: { memory: 1500k } }"),
    "mebibytes",
  ],
  [
    "invalid-value",
    "spec.containers[0].resources.limits.memory",
    inSidecar("resources: { limits: { memory: 256 } }"),
    "unit",
  ],
  ["invalid-value", "spec.volumes[0].configMap.name", "spec: { volumes: [{ name: a, configMap: }] }", "missing"],
  [
    "invalid-value",
    "spec.terminationGracePeriodSeconds",
    'spec: { terminationGracePeriodSeconds: "060" }',
    "leading zero",
  ],
  ["addition-refused", "metadata.labels.team", "metadata: { labels: { team: shop team } }", "63 letters"],
  [
    "addition-refused",
    "spec.containers[0].resources",
    inSidecar("resources: { requests: { cpu: 20m }, limits: { cpu: 10m } }"),
    "above",
  ],
  [
    "addition-refused",
    "spec.containers[0].livenessProbe",
    inSidecar("livenessProbe: { periodSeconds: 5 }"),
    "no check",
  ],
  [
    "addition-refused",
    "spec.containers[0].volumeMounts",
    inSidecar("volumeMounts: [{ name: www, mountPath: /a }, { name: www, mountPath: /a/ }]"),
    "one path",
  ],
  ["addition-refused", "spec.hostNetwork", "spec: { hostNetwork: true }", "restricted"],
  [
    "addition-refused",
    "spec.volumes[0].hostPath",
    "spec: { volumes: [{ name: a, hostPath: { path: / } }] }",
    "restricted",
  ],
  [
    "addition-refused",
    "spec.containers[0].securityContext.runAsUser",
    inSidecar("securityContext: { runAsUser: 0 }"),
    "restricted",
  ],
  [
    "addition-refused",
    "spec.containers[0].securityContext.capabilities.add[0]",
    inSidecar("securityContext: { capabilities: { add: [NET_RAW] } }"),
    "restricted",
  ],
  [
    "addition-refused",
    "spec.initContainers[0].securityContext.privileged",
    "spec: { initContainers: [{ name: a, image: a, securityContext: { privileged: true } }] }",
    "restricted",
  ],
  ["invalid-value", "spec.containers[0].args", inSidecar("args: [--home, ~]"), "put that in quotes"],
  ["addition-refused", "spec.containers[0].command", inNginx("command: [nginx]"), "web.nginx"],
  ["addition-refused", "spec.containers[0].readinessProbe", inNginx("readinessProbe: { periodSeconds: 9 }"), "probes"],
  [
    "addition-refused",
    "spec.containers[0].ports[0].containerPort",
    inNginx("ports: [{ containerPort: 8081 }]"),
    "own ports",
  ],
  [
    "addition-refused",
    "spec.containers[0].ports[0].name",
    inNginx("ports: [{ name: web, containerPort: 90 }]"),
    "already",
  ],
  ["addition-refused", "spec.containers[0].env[0].name", inNginx("env: [{ name: PEERS }]"), "already"],
  [
    "addition-refused",
    "spec.containers[0].volumeMounts[0].mountPath",
    inNginx("volumeMounts: [{ name: www, mountPath: /etc }]"),
    "overlaps",
  ],
  [
    "addition-refused",
    "spec.containers[0].volumeMounts[0].name",
    inSidecar("volumeMounts: [{ name: data, mountPath: /data }]"),
    "no volume",
  ],
  ["addition-refused", "spec.containers[0].name", "spec: { containers: [{ name: ngnix }] }", "has no image"],
  [
    "addition-refused",
    "spec.initContainers[0].name",
    "spec: { initContainers: [{ name: publish, image: a }] }",
    "already",
  ],
  ["addition-refused", "spec.volumes[0].name", "spec: { volumes: [{ name: www, emptyDir: {} }] }", "already"],
  [
    "addition-refused",
    "metadata.labels.app.kubernetes.io/name",
    "metadata: { labels: { app.kubernetes.io/name: a } }",
    "Service",
  ],
])("%s names %s, before any resource is declared", async (code, path, yaml, hint) => {
  const run = await withTemplate(yaml);
  expect([run.refused, run.resources]).toEqual([[`${code} web.podTemplate.${path}`], []]);
  expect(run.error).toContain(hint);
});

test("empty resources count as left out, and an empty emptyDir as one with no settings", async () => {
  const run = await withTemplate(
    "spec: { containers: [{ name: a, image: a, resources: { limits: } }], volumes: [{ name: b, emptyDir: }] }",
  );
  expect(podOf(run)).toMatchObject({
    spec: { containers: [{}, { resources: { limits: { memory: "64Mi" } } }], volumes: containing({ emptyDir: {} }) },
  });
});

test("a field that has a key of its own counts as that key, and may not be set twice", async () => {
  const selector = "spec: { nodeSelector: { tier: web } }";
  expect((await withTemplate(selector)).refused).toEqual(["pods-cannot-run web.podTemplate.spec.nodeSelector"]);
  const twice = await withTemplate(inNginx('image: "nginx:1.31.4"'), { image: "nginx:1.30.4" });
  expect(twice.refused).toEqual(["conflicting-keys web.podTemplate.spec.containers[0].image"]);
});

test("added containers count when the pods must fit their nodes, also those of `extend`", async () => {
  expect((await withTemplate(inSidecar("resources: { limits: { memory: 900Mi } }"))).refused).toEqual([
    "pods-cannot-run web.replicas",
  ]);
  const sidecars = [{ name: "agent", image: "agent:1", resources: { requests: { cpu: "1" } } }];
  const extended = await deploy({ program: () => doksNginx({ extend: () => ({ sidecars }) }) });
  expect(extended.refused).toEqual(["pods-cannot-run web.replicas"]);
  expect(extended.error).toContain("added containers");
});

test("the template of `extend` is merged last, and checked in the same way", async () => {
  const extended = (podTemplate: doksNginx.Additions["podTemplate"]) =>
    deploy({
      config: { web: { podTemplate: { metadata: { annotations: { a: "file", b: "file" } } } } },
      program: () => doksNginx({ extend: () => ({ podTemplate }) }),
    });
  const run = await extended({ metadata: { annotations: { b: "code" } } });
  expect(podOf(run)).toMatchObject({ metadata: { annotations: { a: "file", b: "code" } } });
  expect((await extended({ spec: { hostPID: true } })).refused).toEqual([
    "addition-refused extend.podTemplate.spec.hostPID",
  ]);
});

test.each(["env", "podAnnotations", "sidecars", "initContainers", "ports", "volumeClaimTemplates"])(
  "the guess web.%s gets a form that works",
  async (key) => {
    const { error = "", refused } = await deploy({ config: { web: { [key]: "a" } } });
    expect(refused).toEqual([`unknown-key web.${key}`]);
    const form = YAML.parse(error.slice(error.indexOf("\n")).replace("IMAGE", "agent:1"));
    expect((await deploy({ rawConfig: form })).error).toBeUndefined();
  },
);
