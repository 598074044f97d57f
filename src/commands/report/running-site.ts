// Inspects the running site for the report, because Pulumi's preview succeeds silently if the cluster is unreachable.
import { partition } from "lodash";
import { FORBIDDEN, ignoring, NOT_FOUND } from "../../clients/errors";
import { NoClusterAccess } from "../../clients/kubernetes/credentials";
import { NAMESPACE } from "../../clients/kubernetes/kinds";
import { format } from "../../common/findings";
import { messageOf } from "../../common/values";
import { FEATURES } from "../../features";
import { problemsIn, readHealth } from "../../stack/health/read";
import type { Stack } from "../../stack/open";
import { factsOf } from "./changes";
import type { Preview } from "./events";

type RunningSite = Pick<Preview, "unreachable" | "lacksAccess" | "health" | "problems" | "overdue" | "found">;

export async function readRunningSite(stack: Stack, preview: Preview): Promise<RunningSite> {
  const { kubernetes, statefulSet } = stack;
  try {
    // If there is no StatefulSet to read, reading the namespace `default` tests whether the API server answers.
    if (kubernetes && !statefulSet) {
      await ignoring([FORBIDDEN, NOT_FOUND], kubernetes.objects(NAMESPACE).read("default"));
    }
    const health = statefulSet && (await readHealth(statefulSet));
    const facts = factsOf(preview);
    const inspections = await Promise.all(FEATURES.flatMap((feature) => feature.inspect?.(stack, facts, health) ?? []));
    const ofFeatures = inspections.flatMap(({ problems }) => problems);
    const all = health ? problemsIn(health, ofFeatures) : [];
    const [overdue, problems] = partition(all, ({ code }) => code === "backup-overdue");
    const found = inspections.reduce((all, one) => ({ ...all, ...one.found }), {});
    return { health, problems: problems.map(format), overdue: overdue.map(format), found };
  } catch (failure) {
    // The report may show the error, because the API clients keep secrets out of their error messages.
    return { unreachable: messageOf(failure), lacksAccess: failure instanceof NoClusterAccess };
  }
}
