// What a project adds to the stack. The scenario `packaging` deploys the example under docs/extended.
import { Secret } from "@pulumi/kubernetes/core/v1";
import doksNginx from "../index";
import type { Json } from "./mocks/account";
import { deploy, valueOf } from "./mocks/deploy";

const extended = (extend: doksNginx.Options["extend"], config: Json = {}, after?: Json) =>
  deploy({ config, after, program: () => doksNginx({ extend }) });

test("the handles are the stack's own, and each addition reaches the pod or its policy", async () => {
  let clusterName;
  const run = await extended(async ({ cluster, provider, namespace }) => {
    clusterName = await valueOf(cluster.name);
    const secret = new Secret("mine", { metadata: { namespace: namespace.metadata.name } }, { provider });
    return {
      resources: [secret],
      sidecars: [{ name: "agent", image: "agent:1", securityContext: { readOnlyRootFilesystem: false } }],
      env: [{ name: "TZ", value: "UTC" }],
      volumes: [{ name: "mine", secret: { secretName: secret.metadata.name } }],
      mounts: [{ name: "mine", mountPath: "/etc/mine" }],
      annotations: { team: "web" },
      ingress: [{ ports: [{ port: 9113 }] }],
      egress: [{ ports: [{ port: 443 }] }],
    };
  });
  const { inputs, dependenciesList } = run.one("StatefulSet");
  const { containers, volumes } = inputs.spec.template.spec;
  expect([clusterName, run.one("Secret").inputs.metadata.namespace]).toEqual(["doks-nginx-test", "web"]);
  expect(dependenciesList).toContainEqual(expect.stringContaining("Secret::mine"));
  expect(inputs.spec.template.metadata.annotations).toMatchObject({ team: "web" });
  expect(volumes.at(-1)).toEqual({ name: "mine", secret: { secretName: "mine-abcd1234" } });
  expect(containers).toMatchObject([
    {
      name: "nginx",
      env: [{ name: "TZ" }],
      volumeMounts: expect.arrayContaining([{ name: "mine", mountPath: "/etc/mine" }]),
    },
    { name: "agent", securityContext: { readOnlyRootFilesystem: false, capabilities: { drop: ["ALL"] } } },
  ]);
  expect(run.one("NetworkPolicy").inputs.spec).toMatchObject({
    ingress: [{ ports: [{ port: 80 }] }, { ports: [{ port: 9113 }] }],
    egress: [{ ports: [{ port: 53 }, { port: 53 }] }, { ports: [{ port: 443 }] }],
  });
});

test("a project that adds nothing to the pods changes nothing, and has the same outputs", async () => {
  const plain = await deploy();
  const run = await extended(() => undefined, {}, plain);
  expect([run.steps.filter(({ op }) => op !== "same"), run.outputs]).toEqual([[], plain.outputs]);
});

test("the guards still hold, before the project's code has run", async () => {
  const extend = jest.fn();
  const run = await extended(extend, { web: { name: "other" } }, await deploy());
  expect([run.refused, extend.mock.calls]).toEqual([["rebuild web.name"], []]);
});

test.each<[string, Json]>([
  ["sidecar", { sidecar: [] }],
  ["sidecars", { sidecars: { name: "a" } }],
  ["mounts.0.mountPath", { mounts: [{ name: "a", path: "/etc/mine" }] }],
  ["sidecars", { sidecars: [{ name: "nginx" }] }],
  ["sidecars", { sidecars: [{ name: "a" }, { name: "a" }] }],
  ["sidecars", { sidecars: [{ name: "a", ports: [{ containerPort: 8081 }] }] }],
  ["env", { env: [{ name: "PEERS" }] }],
  ["volumes", { volumes: [{ name: "www" }] }],
  ["mounts", { mounts: [{ name: "missing", mountPath: "/etc/mine" }] }],
  ["mounts", { volumes: [{ name: "a" }], mounts: [{ name: "a", mountPath: "/usr/share/nginx/html/staff" }] }],
  ["mounts", { volumes: [{ name: "a" }], mounts: [{ name: "a", mountPath: "/etc/" }] }],
  ["annotations", { annotations: { "doks-nginx/release": "mine" } }],
])("what would break the pod is refused under %s: %j", async (field, additions) => {
  const run = await extended(() => additions);
  expect([run.refused, run.one("StatefulSet")]).toEqual([[`addition-refused extend.${field}`], undefined]);
});

test("web.nginx may name what the additions provide, and nothing else", async () => {
  const nginx =
    "auth_basic a;\nauth_basic_user_file /etc/staff/htpasswd;\nlocation /api/ { proxy_pass http://api.shop; }";
  const provided = { volumes: [{ name: "a" }], mounts: [{ name: "a", mountPath: "/etc/staff/" }], egress: [{}] };
  const errorWith = async (additions: Json) => (await extended(() => additions, { web: { nginx } })).error;
  expect(await errorWith(provided)).toBeUndefined();
  expect(await errorWith({ ...provided, mounts: [{ name: "a", mountPath: "/etc/sta" }] })).toMatch(
    /^web.nginx: line 2, [^\n]*$/,
  );
  expect(await errorWith({ ...provided, egress: [] })).toMatch(/^web.nginx: line 3, [^\n]*$/);
});
