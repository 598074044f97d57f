// What a restore works with.
import { ifFound } from "../../clients/errors";
import { STORAGE_CLASS, type ItemOf, type STATEFUL_SET } from "../../clients/kubernetes/kinds";
import { Lease } from "../../clients/kubernetes/lease";
import { seconds } from "../../common/quantities";
import { asDeployed, settingsFor, type DeployedStack, type Stack } from "../../deployed/stack";
import { fileSystemOf } from "../volumes";
import { Journal } from "./journal";

export interface RestoreContext extends DeployedStack {
  readonly journal: Journal;
  readonly lease: Lease;
  /** As it was when the user agreed. */
  statefulSetSpec: ItemOf<typeof STATEFUL_SET>["spec"];
  /** What Pulumi has set on each claim, and will look for there. */
  readonly storage: string;
  readonly serviceName: string;
  readonly storageClass: { readonly name: string; readonly reclaimPolicy: string; readonly fileSystem: string };
  /** How long any one step may take. */
  readonly seconds: number;
}

export async function openContext(anyStack: Stack): Promise<RestoreContext> {
  const stack = asDeployed(anyStack);
  const { storage, storageClass: name, serviceName } = stack.deployed.web?.settings ?? {};
  const statefulSetSpec = (await stack.statefulSet.read())?.spec;
  if (!statefulSetSpec || !storage || !name || !serviceName) {
    throw new Error(
      "The site's StatefulSet is not there. Run `pulumi refresh` and `pulumi up` first, to make it anew.",
    );
  }
  const storageClass = await ifFound(stack.kubernetes.objects(STORAGE_CLASS).read(name));
  if (!storageClass) throw new Error(`The cluster has no storage class ${name}.`);
  return {
    ...stack,
    journal: new Journal(stack.statefulSet),
    lease: new Lease(stack.statefulSet, stack.clock, "a restore"),
    statefulSetSpec,
    storage,
    serviceName,
    storageClass: { name, reclaimPolicy: storageClass.reclaimPolicy, fileSystem: fileSystemOf(storageClass) },
    seconds: seconds(settingsFor(stack, "web.timeout").web.timeout),
  };
}
