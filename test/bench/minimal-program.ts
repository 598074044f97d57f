// What a preview of ours is compared with: two look-ups, a cluster, a provider, a Deployment and a Service.
import * as digitalocean from "@pulumi/digitalocean";
import { Deployment } from "@pulumi/kubernetes/apps/v1";
import { Service } from "@pulumi/kubernetes/core/v1";
import { Provider } from "@pulumi/kubernetes/provider";

export = async () => {
  const [versions, { sizes }] = await Promise.all([digitalocean.getKubernetesVersions(), digitalocean.getSizes()]);
  const size = "s-2vcpu-2gb";
  const cluster = new digitalocean.KubernetesCluster("cluster", {
    name: "doks-nginx-dev",
    region: "nyc3",
    version: versions.latestVersion,
    ha: false,
    tags: ["doks-nginx"],
    nodePool: { name: "default", size, nodeCount: 1, labels: { "doks-nginx": "true" } },
  });
  const provider = new Provider("cluster", { kubeconfig: cluster.kubeConfigs[0].rawConfig });

  const labels = { app: "minimal" };
  const containers = [
    { name: "web", image: "docker.io/library/nginx:1.30.4-alpine-slim", command: ["sleep", "86400"] },
  ];
  const template = { metadata: { labels }, spec: { containers } };
  new Deployment("web", { spec: { selector: { matchLabels: labels }, template } }, { provider });
  new Service("web", { spec: { clusterIP: "None", selector: labels, ports: [{ port: 80 }] } }, { provider });
  return { price: sizes.find(({ slug }) => slug === size)?.priceMonthly };
};
