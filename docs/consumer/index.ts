import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { readStack } from "doks-nginx/outputs";

const site = readStack(new pulumi.Config().require("site"));
const provider = new kubernetes.Provider("site", { kubeconfig: site.kubeconfig, clusterIdentifier: site.clusterId });

// Pulumi waits for a Job to succeed, so `pulumi up` fails if the site does not answer.
const check = new kubernetes.batch.v1.Job(
  "check",
  {
    metadata: { namespace: "default" },
    spec: {
      backoffLimit: 2,
      template: {
        spec: {
          restartPolicy: "Never",
          containers: [
            {
              name: "fetch",
              image: "docker.io/library/nginx:1.30.4-alpine-slim",
              command: ["wget", "-q", "-O", "-", pulumi.interpolate`http://${site.serviceDns}/`],
            },
          ],
        },
      },
    },
  },
  { provider },
);

export const job = check.metadata.name;
