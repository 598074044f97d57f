// Rules across the keys under `web`.
import { error, show, warning, type Finding } from "../../common/findings";
import { LARGEST_DOCUMENTED_VOLUME, mebibytes, millicores } from "../../common/quantities";
import { checkNginx, type PodAdditions } from "../../nginx/check";
import { upstreamOf } from "../../nginx/proxy";
import type { Settings } from "../schema";
import { STORAGE_CLASSES } from "../storage-classes";
import type { Rule } from "./rule";

const RESOURCES = [
  { name: "cpu", amountOf: millicores },
  { name: "memory", amountOf: mebibytes },
  { name: "ephemeral-storage", amountOf: mebibytes },
] as const;

function* namespace({ web }: Settings): Iterable<Finding> {
  if (web.namespace === "default" || web.namespace.startsWith("kube-")) {
    const text = `${web.namespace} belongs to Kubernetes, and the stack would delete it. Choose a new name, such as web.`;
    yield error("invalid-value", "web.namespace", text);
  }
}

function* labels({ web }: Settings): Iterable<Finding> {
  for (const label of ["app.kubernetes.io/name", "app.kubernetes.io/instance"]) {
    if (label in web.labels) {
      const text = `${show(web.labels[label])} would hide the pods from their Service. Remove it.`;
      yield error("invalid-value", `web.labels.${label}`, text);
    }
  }
}

function* storage({ web }: Settings): Iterable<Finding> {
  if (mebibytes(web.storage) > mebibytes(LARGEST_DOCUMENTED_VOLUME)) {
    const text = `DigitalOcean may refuse ${web.storage}: it documents a limit of 10,000 GB.`;
    yield warning("may-be-refused", "web.storage", text);
  }
}

function* storageClass({ web }: Settings): Iterable<Finding> {
  if (!STORAGE_CLASSES.includes(web.storageClass)) {
    const text = `${web.storageClass} is not one of DigitalOcean's classes, so it must be on the cluster already.`;
    yield warning("own-storage-class", "web.storageClass", text);
  } else if (!web.keepVolumes && web.storageClass.endsWith("-retain")) {
    const text = `claims are deleted, but under ${web.storageClass} their volumes stay on the bill.`;
    yield warning("volumes-stay-billed", "web.keepVolumes", text);
  }
}

function requestWithinLimit({ name, amountOf }: (typeof RESOURCES)[number]): Rule {
  const [requestKey, limitKey] = [`web.resources.requests.${name}`, `web.resources.limits.${name}`];
  function* check({ web }: Settings): Iterable<Finding> {
    const request = web.resources.requests[name];
    const limit = web.resources.limits[name];
    if (limit && amountOf(request) > amountOf(limit)) {
      const text = `${request} is above the limit of ${limit}. Lower it, or raise ${limitKey}.`;
      yield error("conflicting-keys", requestKey, text);
    }
  }
  return { check, reads: [requestKey, limitKey] };
}

function* tolerations({ web }: Settings): Iterable<Finding> {
  for (const [index, { key, operator, value, effect, tolerationSeconds }] of web.tolerations.entries()) {
    const at = `web.tolerations[${index}]`;
    if (operator === "Equal" && !key) {
      yield error("conflicting-keys", `${at}.key`, "missing. Name the taint, or use operator: Exists to tolerate all.");
    }
    if (operator === "Exists" && value) {
      const text = `${show(value)} does nothing with operator: Exists. Remove one of the two.`;
      yield error("conflicting-keys", `${at}.value`, text);
    }
    if (tolerationSeconds !== undefined && effect !== "NoExecute") {
      const text = `${tolerationSeconds} needs effect: NoExecute. Set that, or remove it.`;
      yield error("conflicting-keys", `${at}.tolerationSeconds`, text);
    }
  }
}

function* pinned(key: string, image: string | undefined): Iterable<Finding> {
  if (image && !/:(?!latest$)[^/]+$/.test(image)) {
    yield warning(
      "unpinned-image",
      key,
      `${image} names no version, so pods may differ, and a new push rolls nothing.`,
    );
  }
}

function* content({ web }: Settings): Iterable<Finding> {
  if (!web.content) return;
  const { folder, image, path } = web.content;
  const isFolder = folder && !image && !path;
  const isImage = !folder && image && path;
  if (!isFolder && !isImage) {
    const text = `${show(web.content)} is not valid. Give a folder, or an image and the path in it.`;
    yield error("conflicting-keys", "web.content", text);
  }
}

function* certificate({ web: { loadBalancer } }: Settings): Iterable<Finding> {
  if (loadBalancer?.certificateName && !loadBalancer.hostname) {
    const text = `missing. Give the name that ${show(loadBalancer.certificateName)} is for.`;
    yield error("conflicting-keys", "web.loadBalancer.hostname", text);
  }
}

function* aliases({ web: { loadBalancer } }: Settings): Iterable<Finding> {
  if (!loadBalancer || loadBalancer.aliases.length === 0) return;
  const { hostname, aliases } = loadBalancer;
  if (!hostname) {
    yield error(
      "conflicting-keys",
      "web.loadBalancer.aliases",
      "they have no name to lead to. Set web.loadBalancer.hostname.",
    );
  } else if (aliases.includes(hostname)) {
    yield error(
      "conflicting-keys",
      "web.loadBalancer.aliases",
      `${hostname} would redirect to itself. Remove it here.`,
    );
  }
}

/** A warning, since the integration can be switched on by hand, and DigitalOcean never tells. */
function* registryAccess({ cluster, web }: Settings): Iterable<Finding> {
  if (cluster.existing || cluster.registryIntegration || web.imagePullSecrets.length > 0) return;
  for (const [key, image] of Object.entries({ "web.image": web.image, "web.content.image": web.content?.image })) {
    if (!image?.startsWith("registry.digitalocean.com/")) continue;
    const text = `the cluster may not pull ${image}, so the pods would never start. Set cluster.registryIntegration to true.`;
    yield warning("registry-access", key, text);
  }
}

function* serviceName({ web }: Settings): Iterable<Finding> {
  if (web.loadBalancer && web.serviceName === `${web.name}-public`) {
    const text = `${web.serviceName} is the load balancer's name. Choose another.`;
    yield error("conflicting-keys", "web.serviceName", text);
  }
}

function* proxy({ web }: Settings): Iterable<Finding> {
  const paths = web.proxy.map(({ path }) => path.replace(/\/$/, ""));
  for (const [index, one] of web.proxy.entries()) {
    const { service, namespace, port } = upstreamOf(one, web.namespace);
    if (paths.indexOf(paths[index]) < index) {
      yield error("conflicting-keys", `web.proxy[${index}].path`, `${one.path} is in the list already. Keep one.`);
    }
    if (Number(port) < 1 || Number(port) > 65_535) {
      yield error("invalid-value", `web.proxy[${index}].to`, `${port} is no port. Use one up to 65535.`);
    } else if (namespace === web.namespace && [web.serviceName, `${web.name}-public`].includes(service)) {
      yield error("conflicting-keys", `web.proxy[${index}].to`, `${service} is the site itself. Name another Service.`);
    }
  }
}

export const webRules: readonly Rule[] = [
  { check: namespace, reads: ["web.namespace"] },
  { check: labels, reads: ["web.labels"] },
  { check: storage, reads: ["web.storage"] },
  { check: storageClass, reads: ["web.storageClass", "web.keepVolumes"] },
  ...RESOURCES.map(requestWithinLimit),
  { check: tolerations, reads: ["web.tolerations"] },
  { check: ({ web }) => pinned("web.image", web.image), reads: ["web.image"] },
  { check: ({ web }) => pinned("web.content.image", web.content?.image), reads: ["web.content.image"] },
  { check: content, reads: ["web.content"] },
  { check: certificate, reads: ["web.loadBalancer.hostname", "web.loadBalancer.certificateName"] },
  { check: aliases, reads: ["web.loadBalancer.hostname", "web.loadBalancer.aliases"] },
  {
    check: registryAccess,
    reads: [
      "web.image",
      "web.content.image",
      "web.imagePullSecrets",
      "cluster.existing",
      "cluster.registryIntegration",
    ],
  },
  { check: proxy, reads: ["web.proxy", "web.namespace", "web.name", "web.serviceName"] },
  { check: serviceName, reads: ["web.name", "web.serviceName", "web.loadBalancer"] },
];

export const nginxRule = (podAdditions: PodAdditions): Rule => ({
  check: ({ web }) => checkNginx(web, podAdditions),
  reads: [
    "web.nginx",
    "web.image",
    "web.proxy",
    "web.content",
    "web.loadBalancer.hostname",
    "web.loadBalancer.aliases",
  ],
});
