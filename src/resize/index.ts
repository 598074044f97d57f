// `resize`: a new default pool takes the old one's place, on the same cluster.
// It keeps no record of its own. Each step follows from what is there, so it can be run again after any of them.
import { runSteps, type Step } from "../clients/steps";
import { listDefaultPools, listFormerSizes, type LivePool } from "../cluster/default-pools";
import { seconds } from "../common/quantities";
import { messageOf } from "../common/values";
import { commandLine } from "../common/wording";
import type { Stack } from "../deployed/stack";
import { drain, untilNodesAreReady } from "./nodes";
import { observe, type ResizeContext } from "./observe";
import { describePlan, planResize, type Resize } from "./plan";
import { deleteOldPools, giveNameBack, makeNewPool, newPoolIn } from "./pools";
import { writeSize } from "./stack-file";
import { updateState } from "./state";

/** The provider waits as long for nodes to come or go. */
const POOL_SECONDS = 30 * 60;

export async function resize(stack: Stack, size: string): Promise<void> {
  const context = openContext(stack);
  const plan = await planResize(context, size.trim().toLowerCase());
  await stack.terminal.confirm([...describePlan(stack, plan)]);
  try {
    await replacePools(context, plan);
    writeSize(stack, plan.size);
    await updateState(stack);
  } catch (failure) {
    const again = `To go on, run the same command again.`;
    const back = plan.oldPools.slice(0, 1).map(({ size }) => ` To go back: ${commandLine("resize", stack.name, size)}`);
    throw new Error(`${messageOf(failure)}\n${again}${back.join("")}`);
  }
  stack.terminal.log(`\nThe default pool has the size ${plan.size}. Commit the stack file, so that everyone has it.`);
}

function openContext(stack: Stack): ResizeContext {
  const { name, deployed, kubernetes } = stack;
  if (!deployed.cluster || !kubernetes) {
    throw new Error(`${name} has no cluster yet. Set cluster.nodePool.size, and run \`pulumi up\`.`);
  }
  if (!deployed.cluster.isManaged) {
    throw new Error(`${name} only uses its cluster. Resize it from the stack that manages it.`);
  }
  return { ...stack, kubernetes, clusterId: deployed.cluster.id };
}

async function replacePools(context: ResizeContext, plan: Resize): Promise<void> {
  const { cloud, clusterId, statefulSet, terminal } = context;
  const advance = (nextStep: (pools: LivePool[]) => Step | undefined | Promise<Step | undefined>): Promise<void> =>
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
  await runSteps(context, seconds(plan.after.web.timeout), async () =>
    drain(plan.oldPools, statefulSet, await observe(context)),
  );
  terminal.log("Deleting the old nodes.");
  await advance((pools) => deleteOldPools(plan, pools));
}
