// `resize`: a new default pool takes the old one's place, on the same cluster.
// It keeps no record of its own. Each step looks at what is there, so it can be run again after any of them.
import { listDefaultPools } from "../../cluster/default-pools";
import { KubernetesApi } from "../../runtime/kubernetes-api";
import { seconds } from "../../runtime/quantities";
import { messageOf } from "../../runtime/values";
import { openStack, type Stack } from "../stack";
import { commandLine, confirm } from "../terminal";
import { drain, waitForNodes } from "./nodes";
import { describePlan, planResize, type Resize } from "./plan";
import { deletePools, ensureNewPool } from "./pools";
import { writeSize } from "./stack-file";
import { updateState } from "./state";

export async function resize(name: string, size: string, options: { yes?: boolean }): Promise<void> {
  const stack = await openStack(name);
  const plan = await planResize(stack, await openCluster(stack), size.trim().toLowerCase());
  await confirm([...describePlan(stack, plan)], options);
  try {
    if (plan.oldPools.length > 0) await replacePools(stack, plan);
    writeSize(stack, plan.size);
    await updateState(stack);
  } catch (failure) {
    const again = `To go on, run the same command again.`;
    const back = plan.oldPools.slice(0, 1).map(({ size }) => ` To go back: ${commandLine("resize", name, size)}`);
    throw new Error(`${messageOf(failure)}\n${again}${back.join("")}`);
  }
  console.log(`\nThe default pool has the size ${plan.size}. Commit the stack file, so that everyone has it.`);
}

async function openCluster({ name, deployed: { cluster, kubeconfig }, cloud }: Stack): Promise<Resize["cluster"]> {
  if (!cluster || !kubeconfig) {
    throw new Error(`${name} has no cluster yet. Set cluster.nodePool.size, and run \`pulumi up\`.`);
  }
  if (!cluster.isManaged) throw new Error(`${name} only uses its cluster. Resize it from the stack that manages it.`);
  const pools = await listDefaultPools(cloud, cluster.id);
  if (pools.length === 0) throw new Error("The cluster has no pool with the tag terraform:default-node-pool.");
  return { id: cluster.id, pools, kubernetes: new KubernetesApi(kubeconfig) };
}

async function replacePools(stack: Stack, plan: Resize): Promise<void> {
  const newPool = await ensureNewPool(stack.cloud, plan);
  console.log(`Waiting for the nodes of ${plan.size}.`);
  await waitForNodes(stack.cloud, plan, newPool);
  console.log("Moving the pods.");
  await drain(plan, stack.workload, seconds(plan.after.web.timeout));
  console.log("Deleting the old nodes.");
  await deletePools(stack.cloud, plan);
}
