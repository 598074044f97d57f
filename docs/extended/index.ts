// The stack, with an API behind /api/, a metrics exporter beside nginx, and a password for /staff/ from a Secret.
import { Secret } from "@pulumi/kubernetes/core/v1";
import * as pulumi from "@pulumi/pulumi";
import doksNginx from "doks-nginx";
import { declareApi } from "./api";

function extend(handles: doksNginx.Handles): doksNginx.Additions {
  const { provider, namespace } = handles;
  // Pulumi names it anew when its data changes, which rolls the pods.
  const staff = new Secret(
    "staff",
    {
      metadata: { namespace: namespace.metadata.name },
      stringData: { htpasswd: new pulumi.Config().requireSecret("htpasswd") },
    },
    { provider },
  );

  const exporter = {
    name: "exporter",
    image: "docker.io/nginx/nginx-prometheus-exporter:1.5.1",
    command: ["/usr/bin/nginx-prometheus-exporter", "--nginx.scrape-uri=http://127.0.0.1/nginx-status"],
    ports: [{ name: "metrics", containerPort: 9113 }],
  };
  const monitoring = { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "monitoring" } } };

  return {
    resources: [staff, ...declareApi(handles).resources],
    volumes: [{ name: "staff", secret: { secretName: staff.metadata.name } }],
    mounts: [{ name: "staff", mountPath: "/etc/staff", readOnly: true }],
    sidecars: [exporter],
    annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": "9113" },
    ingress: [{ from: [monitoring], ports: [{ protocol: "TCP", port: "metrics" }] }],
    env: [{ name: "TZ", value: "UTC" }],
  };
}

export = () => doksNginx({ extend });
