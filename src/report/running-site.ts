// What the report says about the site as it runs now. Pulumi passes a preview without a word when it cannot see the cluster.
import { FORBIDDEN, ignoring, NOT_FOUND } from "../clients/errors";
import { NoClusterAccess } from "../clients/kubernetes/credentials";
import { NAMESPACE } from "../clients/kubernetes/kinds";
import { error, format } from "../common/findings";
import { messageOf } from "../common/values";
import { asDeployed, type Stack } from "../deployed/stack";
import { brokenRedirectFromHome } from "../health/ask-pod";
import { damagedFiles } from "../health/damaged-files";
import { overdueBackups } from "../health/overdue-backups";
import { problemsIn, readHealth } from "../health/read";
import { untaggedVolumes } from "../health/untagged-volumes";
import type { Preview } from "./events";

type RunningSite = Pick<Preview, "unreachable" | "lacksAccess" | "health" | "problems" | "overdue">;

export async function readRunningSite(anyStack: Stack): Promise<RunningSite> {
  const { kubernetes, statefulSet, deployed, name } = anyStack;
  try {
    if (!statefulSet) {
      if (kubernetes) await ignoring([FORBIDDEN, NOT_FOUND], kubernetes.objects(NAMESPACE).read("default"));
      return {};
    }
    const stack = asDeployed(anyStack);
    const health = await readHealth(statefulSet);
    const hosts = [deployed.url?.split("//")[1] ?? [], deployed.aliases ?? []].flat();
    const [home, damaged, untagged = [], overdue] = await Promise.all([
      brokenRedirectFromHome(stack.kubernetes, health, hosts),
      damagedFiles(stack.kubernetes, health),
      // The scopes for this are optional.
      ignoring([FORBIDDEN], untaggedVolumes(stack)),
      (deployed.backups ? overdueBackups(stack) : Promise.resolve([])).catch((failure: unknown) => [
        error("backup-overdue", "web.backups", `cannot tell how old the backups are. ${messageOf(failure)}`),
      ]),
    ]);
    return {
      health,
      problems: [...problemsIn(health, name), ...home, ...damaged, ...untagged].map(format),
      overdue: overdue.map(format),
    };
  } catch (failure) {
    // No such error quotes a secret.
    return { unreachable: messageOf(failure), lacksAccess: failure instanceof NoClusterAccess };
  }
}
