// Gives the fake account what a user's own stack file expects of the real one: its domains, certificate and version.
import execa from "execa";
import { settingsFor, type Stack } from "../../src/deployed/stack";

export async function imitateAccount(stack: Stack): Promise<void> {
  const { cluster, web } = settingsFor(
    stack,
    "cluster.version",
    "cluster.existing",
    "cluster.importId",
    "web.loadBalancer",
  );
  const { hostname, aliases = [], certificateName } = web.loadBalancer ?? {};
  const names = hostname ? [hostname, ...aliases] : [];
  for (const name of new Set(names.map((name) => name.split(".").slice(-2).join(".")))) {
    if (name !== "example.com") await stack.cloud.call("POST", "domains", { name });
  }
  if (hostname && certificateName) {
    await stack.cloud.call("POST", "certificates", { name: certificateName, type: "lets_encrypt", dns_names: names });
  }

  const { version } = cluster;
  if (version !== "latest") await execa("cloud", ["offer", version.includes("-") ? version : `${version}.1-do.0`]);

  for (const key of ["existing", "importId"] as const) {
    if (!cluster[key]) continue;
    console.log(`The sandbox does not have the cluster of cluster.${key}, so this rehearsal makes one.`);
    await execa("pulumi", ["config", "rm", "--path", `doks-nginx:cluster.${key}`]);
  }
}
