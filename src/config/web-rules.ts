// Rules across the workload's keys.
import { closest, distance } from "fastest-levenshtein";
import { error, show, warning, type Finding } from "../findings";
import type { Rule } from "./parse";
import { LARGEST_DOCUMENTED_VOLUME, mebibytes, millicores } from "./quantities";
import type { Settings } from "./schema";

const STORAGE_CLASSES = [
  "do-block-storage",
  "do-block-storage-retain",
  "do-block-storage-xfs",
  "do-block-storage-xfs-retain",
];

function* names({ web }: Settings): Iterable<Finding> {
  if (/^(default$|kube-)/.test(web.namespace)) {
    yield error(
      "web.namespace",
      `${web.namespace} belongs to Kubernetes, and the stack would delete it. Choose a new name, such as web.`,
    );
  }
  for (const label of ["app.kubernetes.io/name", "app.kubernetes.io/instance"]) {
    if (label in web.labels) {
      yield error(
        `web.labels.${label}`,
        `${show(web.labels[label])} would hide the pods from their Service. Remove it.`,
      );
    }
  }
}

function* volumes({ web: { storage, storageClass, keepVolumes } }: Settings): Iterable<Finding> {
  if (mebibytes(storage) > mebibytes(LARGEST_DOCUMENTED_VOLUME)) {
    yield warning("web.storage", `DigitalOcean may refuse ${storage}: it documents a limit of 10,000 GB.`);
  }
  const nearest = closest(storageClass, STORAGE_CLASSES);
  const typos = distance(storageClass, nearest);
  if (typos > 2) {
    yield warning(
      "web.storageClass",
      `${storageClass} is not one of DigitalOcean's classes, so it must be on the cluster already.`,
    );
  } else if (typos > 0) {
    yield error("web.storageClass", `DigitalOcean has no class ${storageClass}. Did you mean ${nearest}?`);
  } else if (!keepVolumes && storageClass.endsWith("-retain")) {
    yield warning("web.keepVolumes", `claims are deleted, but under ${storageClass} their volumes stay on the bill.`);
  }
}

function* resources({ web }: Settings): Iterable<Finding> {
  for (const [name, amount] of [
    ["cpu", millicores],
    ["memory", mebibytes],
    ["ephemeral-storage", mebibytes],
  ] as const) {
    const [request, limit] = [web.resources.requests[name], web.resources.limits[name]];
    if (limit && amount(request) > amount(limit)) {
      yield error(
        `web.resources.requests.${name}`,
        `${request} is above the limit of ${limit}. Lower it, or raise web.resources.limits.${name}.`,
      );
    }
  }
}

function* tolerations({ web }: Settings): Iterable<Finding> {
  for (const [index, { key, operator, value, effect, tolerationSeconds }] of web.tolerations.entries()) {
    const at = `web.tolerations[${index}]`;
    if (operator === "Equal" && !key) {
      yield error(`${at}.key`, "missing. Name the taint, or use operator: Exists to tolerate all.");
    }
    if (operator === "Exists" && value) {
      yield error(`${at}.value`, `${show(value)} does nothing with operator: Exists. Remove one of the two.`);
    }
    if (tolerationSeconds !== undefined && effect !== "NoExecute") {
      yield error(`${at}.tolerationSeconds`, `${tolerationSeconds} needs effect: NoExecute. Set that, or remove it.`);
    }
  }
}

function* images({ web }: Settings): Iterable<Finding> {
  for (const [key, image] of Object.entries({ "web.image": web.image, "web.content.image": web.content?.image })) {
    if (image && !/:(?!latest$)[^/]+$/.test(image)) {
      yield warning(key, `${image} names no version, so pods may differ, and a new push rolls nothing.`);
    }
  }
}

function* content({ web: { content } }: Settings): Iterable<Finding> {
  if (content && !(content.folder ? !content.image && !content.path : content.image && content.path)) {
    yield error("web.content", `${show(content)} is not valid. Give a folder, or an image and the path in it.`);
  }
}

function* loadBalancer({ web: { loadBalancer, name, serviceName } }: Settings): Iterable<Finding> {
  if (loadBalancer?.certificateName && !loadBalancer.hostname) {
    yield error(
      "web.loadBalancer.hostname",
      `missing. Give the name that ${show(loadBalancer.certificateName)} is for.`,
    );
  }
  if (loadBalancer && serviceName === `${name}-public`) {
    yield error("web.serviceName", `${serviceName} is the load balancer's name. Choose another.`);
  }
}

export const webRules: readonly Rule[] = [
  { reads: /^web\.(namespace|labels)/, check: names },
  { reads: /^web\.(storageClass|keepVolumes)/, check: volumes },
  { reads: /^web\.resources/, check: resources },
  { reads: /^web\.tolerations/, check: tolerations },
  { reads: /^web\.(content\.)?image/, check: images },
  { reads: /^web\.content/, check: content },
  { reads: /^web\.loadBalancer/, check: loadBalancer },
];
