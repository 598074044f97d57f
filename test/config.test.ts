import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import YAML from "yaml";
import { parseSettings } from "../src/config/parse";
import { deploy } from "./mocks/deploy";
import { withoutAccount } from "./sandbox/stack-file";

const parse = (yaml: string) => parseSettings(YAML.parse(yaml));
const said = (yaml: string, level: string) =>
  parse(yaml)
    .findings.filter((finding) => finding.level === level)
    .map(({ key, text }) => `${key}: ${text}`);

test.each([
  ['web: {replicas: " 2 ", keepVolumes: "True"}', "web: {replicas: 2}"],
  ["protect: 'no'", "protect: false"],
  ["cluster: {version: 1.36}", "cluster: {version: '1.36'}"],
  ["cluster: {version: ' v1.36. '}", "cluster: {version: '1.36'}"],
  ["cluster: {version: LATEST, region: ' NYC3', nodePool: {size: S-2VCPU-2GB}}", "{}"],
  ["{protect: '', cluster: {region: , tags: , nodePool: ''}, web: }", "{}"],
  [
    "cluster: {maintenancePolicy: {day: Sunday, startTime: '4:00'}}",
    "cluster: {maintenancePolicy: {day: sunday, startTime: '04:00'}}",
  ],
  ["cluster: {tags: [a, '', A, 2024]}", "cluster: {tags: [a, '2024']}"],
  ["web: {storage: 1024 gib, resources: {requests: {cpu: '0.025'}, limits: {memory: 0.125Gi}}}", "web: {storage: 1Ti}"],
  ['web: {nginx: "a;\\r\\nb;\\r\\n"}', 'web: {nginx: "a;\\nb;"}'],
  ["web: {loadBalancer: 'false', labels: {a: true, b: }}", "web: {labels: {a: 'true', b: ''}}"],
  ["web: {loadBalancer: 'TRUE', content: site}", "web: {loadBalancer: {}, content: {folder: site}}"],
])("%s reads as %s", (typed, clean) => {
  expect(said(typed, "error")).toEqual([]);
  expect(parse(typed).settings).toEqual(parse(clean).settings);
});

test.each([
  ["cluster: {version: 1.40}", /^cluster\.version: 1\.4 is not valid.*YAML reads 1\.40 as 1\.4/],
  ["cluster: {version: 1.36.1}", /^cluster\.version: "1\.36\.1" is not valid.*full slug/],
  ["web: {labels: {release: 1.10}}", /^web\.labels\.release: 1\.1 is not valid.*in quotes/],
  ["web: {labels: {'a b': c}}", /^web\.labels\.a b: .*label name/],
  ["web: {storage: 5GB}", /^web\.storage: "5GB" is not valid.*Gi or Ti/],
  ["web: {storage: 500Mi}", /^web\.storage: .*from 1Gi to 16Ti/],
  ["web: {storage: 17Ti}", /^web\.storage: .*from 1Gi to 16Ti/],
  ["web: {timeout: 10}", /^web\.timeout: 10 is not valid.*unit/],
  ["web: {replicas: 1.5}", /^web\.replicas: 1\.5 is not valid.*whole number/],
  ["web: [a]", /^web: \["a"\] is not valid\. Write a map/],
  ["web: {replica: 2}", /^web\.replica: unknown key, set to 2\. Did you mean web\.replicas\?/],
  ["cluster: {nodeCount: 2}", /Did you mean cluster\.nodePool\.nodeCount\?/],
  ["cluster: {nodePools: {big: {Size: x}}}", /Did you mean cluster\.nodePools\.big\.size\?/],
  ["cluster: {auto_upgrade: true}", /Did you mean cluster\.autoUpgrade\?/],
  ["replicas: 2", /Did you mean web\.replicas\?/],
  ["web.replicas: 2", /^web\.replicas: .*--path/],
  ["cluster: {routingAgent: {}}", /^cluster\.routingAgent\.enabled: missing\. Use true or false/],
  ["cluster: {tags: [k8s-web]}", /^cluster\.tags\[0\]: "k8s-web" is not valid/],
  ["cluster: {nodePool: {autoScale: true, maxNodes: 3, nodeCount: 2}}", /^cluster\.nodePool\.nodeCount: 2 would undo/],
  ["cluster: {nodePool: {autoScale: true}}", /^cluster\.nodePool\.maxNodes: missing/],
  ["cluster: {nodePool: {autoScale: true, minNodes: 4, maxNodes: 3}}", /^cluster\.nodePool\.minNodes: 4 is above/],
  ["cluster: {nodePool: {autoScale: true, minNodes: 0, maxNodes: 3}}", /^cluster\.nodePool\.minNodes: 0/],
  ["cluster: {nodePool: {maxNodes: 3}}", /^cluster\.nodePool\.maxNodes: 3 does nothing/],
  ["cluster: {nodePool: {autoScale: maybe, maxNodes: 3}}", /^cluster\.nodePool\.autoScale: "maybe"/],
  ["cluster: {nodePools: {big: false}}", /^cluster\.nodePools\.big: false is not valid/],
  [
    "cluster: {existing: a, importId: 22222222-2222-4222-8222-222222222222}",
    /^cluster\.existing: .*cannot stand beside/,
  ],
  ["cluster: {nodePools: {default: }}", /^cluster\.nodePools\.default: .*has this name/],
  ["cluster: {clusterSubnet: 10.100.0.0/16}", /needs cluster\.serviceSubnet/],
  [
    "cluster: {clusterSubnet: 10.100.0.0/16, serviceSubnet: 10.100.32.0/19}",
    /^cluster\.serviceSubnet: .* overlaps cluster\.clusterSubnet/,
  ],
  ["cluster: {clusterSubnet: 10.244.0.0/20, serviceSubnet: 10.100.0.0/19}", /which DigitalOcean reserves/],
  ["cluster: {clusterSubnet: 8.8.0.0/16, serviceSubnet: 10.100.0.0/19}", /^cluster\.clusterSubnet: .*private/],
  ["cluster: {clusterSubnet: 10.1.2.3/16, serviceSubnet: 10.100.0.0/19}", /^cluster\.clusterSubnet: .*first address/],
  ["cluster: {controlPlaneFirewall: {enabled: true}}", /locks everyone out/],
  ["cluster: {controlPlaneFirewall: {enabled: true, allowedAddresses: [192.168.1.2]}}", /public IPv4/],
  ["cluster: {amdGpuDevicePlugin: {enabled: false}, amdGpuDraDriver: {enabled: true}}", /cannot stand beside/],
  ["web: {replicas: 31}", /^web\.replicas: 31 volumes do not fit/],
  [
    "web: {resources: {requests: {memory: 600Mi}, limits: {memory: 1Gi}}}",
    /^web\.replicas: 3 pods .* 600Mi do not fit/,
  ],
  ["web: {resources: {requests: {memory: 256Mi}}}", /^web\.resources\.requests\.memory: 256Mi is above/],
  ["web: {nodeSelector: {doks.digitalocean.com/node-pool: big}}", /^web\.nodeSelector: .* matches no pool.*default/],
  ["web: {tolerations: [{key: a, operator: exists, value: b}]}", /^web\.tolerations\[0\]\.value/],
  ["web: {namespace: kube-system}", /^web\.namespace/],
  ["web: {labels: {app.kubernetes.io/name: x}}", /would hide the pods/],
  ["web: {storageClass: do-block-storage-retian}", /Did you mean do-block-storage-retain\?/],
  ["web: {content: {image: 'site:1'}}", /^web\.content: .*an image and the path/],
  ["web: {loadBalancer: {hostname: 'https://example.com'}}", /bare host name/],
  ["web: {loadBalancer: {certificateName: mine}}", /^web\.loadBalancer\.hostname: missing/],
])("%s is one error", (yaml, expected) => expect(said(yaml, "error")).toEqual([expect.stringMatching(expected)]));

test.each([
  ["cluster: {name: My_Cluster}", "may refuse the name"],
  ["cluster: {nodePools: {spot: {autoScale: true, minNodes: 0, maxNodes: 2}}}", "may refuse 0"],
  ["cluster: {clusterSubnet: 10.100.0.0/22, serviceSubnet: 10.101.0.0/19}", "advises /20"],
  ["cluster: {clusterSubnet: 10.17.0.0/16, serviceSubnet: 10.101.0.0/19}", "reserves in nyc3"],
  ["web: {replicas: 15}", "more than 7 volumes"],
  ["web: {storage: 12Ti}", "10,000 GB"],
  ["web: {image: nginx}", "names no version"],
  ["web: {keepVolumes: false}", "stay on the bill"],
])("%s is only a warning", (yaml, expected) => {
  expect([said(yaml, "error"), said(yaml, "warning")]).toEqual([[], [expect.stringContaining(expected)]]);
});

test("all problems come at once, before any call to the cloud", async () => {
  const config = {
    protect: "maybe",
    cluster: { regoin: "fra1", nodePool: { maxNodes: 3 } },
    web: { storage: 5, content: "nowhere" },
  };
  const { error, lookups, resources } = await deploy({
    config,
    rawConfig: { "my-copy:web": {}, "my-copy:web.replicas": 5 },
  });
  const keys = [
    "my-copy:web",
    "my-copy:web.replicas",
    "protect",
    "cluster.regoin",
    "web.storage",
    "cluster.nodePool.maxNodes",
    "web.content",
  ];
  expect(error!.split("\n").map((line) => line.split(": ")[0])).toEqual(keys);
  expect(error).toContain("Write doks-nginx:web");
  expect([lookups, resources]).toEqual([[], []]);
});

test("a key that has slipped out from under config: is an error", async () => {
  const [project, copy] = [process.cwd(), fs.mkdtempSync(path.join(os.tmpdir(), "stack-"))];
  fs.writeFileSync(path.join(copy, "Pulumi.test.yaml"), "config:\r\ndoks-nginx:web:\r\n    replicas: 1\r\n");
  process.chdir(copy);
  const { error } = await deploy().finally(() => process.chdir(project));
  fs.rmSync(copy, { recursive: true });
  expect(error).toMatch(/^doks-nginx:web: .*Indent it under `config:`/);
});

test("a secret or oversized value is refused without being shown", async () => {
  expect((await deploy({ config: { web: { replicas: "hunter2" } }, secretKeys: ["doks-nginx:web"] })).error).toMatch(
    /^doks-nginx:web: holds a secret(?!.*hunter2)/,
  );
  expect((await deploy({ config: { web: { nginx: "#".repeat(200_000) } } })).error).toMatch(
    /^doks-nginx:web: is over the limit[^#]*$/,
  );
});

test("tests and the sandbox drop what ties a stack file to its owner", () => {
  const file = `
    encryptionsalt: v1:abc
    secretsprovider: awskms://key
    environment: [prod]
    config:
      digitalocean:apiEndpoint: https://api.digitalocean.com
      other:password: { secure: abc }
      doks-nginx:cluster: { region: fra1, tags: [a, { secure: abc }] }`;
  expect(YAML.parse(withoutAccount(file))).toEqual({
    config: { "doks-nginx:cluster": { region: "fra1", tags: ["a"] } },
  });
});
