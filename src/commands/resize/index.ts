// The `resize` command, which replaces the default node pool with a pool of another size, on the same cluster.
// It stores no progress. Each step follows from the observed state, so an interrupted resize can simply be run again.
import { isEqual } from "lodash";
import type { LivePool } from "../../clients/digitalocean/look-ups";
import { runSteps } from "../../clients/steps";
import { seconds } from "../../common/quantities";
import { messageOf } from "../../common/values";
import { commandLine } from "../../common/wording";
import type { Stack } from "../../stack/open";
import { listDefaultPools, listFormerSizes } from "../../stack/state/live-cluster";
import { drain, setCordon, untilNodesAreReady } from "./nodes";
import { observe, type NextStep, type ResizeContext } from "./observe";
import { describePlan, planResize, type Resize } from "./plan";
import { deleteOldPools, giveNameBack, makeNewPool, newPoolIn } from "./pools";
import { writeSize } from "./stack-file";
import { updateState } from "./state";

/** The timeout for creating or deleting a pool's nodes. DigitalOcean's Pulumi provider uses the same timeout. */
const POOL_SECONDS = 30 * 60;

export async function resize(stack: Stack, size: string): Promise<void> {
  const { name, deployed, kubernetes } = stack;
  if (!deployed.cluster || !kubernetes) {
    throw new Error(`${name} has no cluster yet. Set cluster.nodePool.size, and run \`pulumi up\`.`);
  }
  if (!deployed.cluster.isManaged) {
    throw new Error(`${name} does not manage its cluster. Resize it from the stack that does.`);
  }
  const context = { ...stack, kubernetes, clusterId: deployed.cluster.id };
  const plan = await confirmResize(context, size.trim().toLowerCase());
  try {
    await replacePools(context, plan);
    writeSize(stack, plan.size);
    await updateState(stack);
  } catch (failure) {
    const again = "To continue, run the same command again.";
    const back = plan.oldPools.slice(0, 1).map(({ size }) => ` To go back: ${commandLine("resize", name, size)}`);
    throw new Error(`${messageOf(failure)}\n${again}${back.join("")}`);
  }
  stack.terminal.log(`\nThe default pool has the size ${plan.size}. Commit the stack file, so that everyone has it.`);
}

/** Asks the user to confirm the resize, and asks again if the autoscaler or a person has changed the plan meanwhile. */
async function confirmResize(context: ResizeContext, size: string): Promise<Resize> {
  for (let agreed: string[] | undefined; ;) {
    const plan = await planResize(context, size);
    const lines = [...describePlan(context, plan)];
    if (isEqual(lines, agreed)) return plan;
    if (agreed) context.terminal.log("The cluster has changed meanwhile, so here is a new plan.");
    await context.terminal.confirm(lines);
    agreed = lines;
  }
}

async function replacePools(context: ResizeContext, plan: Resize): Promise<void> {
  const { cloud, clusterId, terminal } = context;
  const advance = (nextStep: (pools: LivePool[]) => NextStep | Promise<NextStep>): Promise<void> =>
    runSteps(context, POOL_SECONDS, async () => nextStep(await listDefaultPools(cloud, clusterId)));

  try {
    await advance(async (pools) => makeNewPool(plan, pools, await listFormerSizes(cloud, clusterId)));
  } catch (failure) {
    await advance((pools) => giveNameBack(plan, pools)).catch(() => undefined);
    throw failure;
  }
  if (plan.oldPools.length === 0) return;
  terminal.log(`Waiting for the nodes of ${plan.size}.`);
  await advance(async (pools) => untilNodesAreReady(newPoolIn(plan, pools), await observe(context)));
  terminal.log("Moving the pods.");
  const pools = await listDefaultPools(cloud, clusterId);
  try {
    await runSteps(context, seconds(plan.after.web.timeout), () => drain(context, plan.oldPools, pools));
  } catch (failure) {
    // Uncordon the old nodes, so that a pod which cannot run on the new nodes can be scheduled again.
    await advance(async () => setCordon(await observe(context), plan.oldPools, false)).catch(() => undefined);
    throw failure;
  }
  terminal.log("Deleting the old nodes.");
  await advance((pools) => deleteOldPools(plan, pools));
}
