import { clients } from "../clients";
import { ifFound } from "../clients/errors";
import { SNAPSHOT_CLASS } from "../clients/kubernetes/kinds";
import type { Connection } from "../clients/kubernetes/stateful-set";

const LIMIT_SECONDS = 300;

/** DOKS may install the snapshot CRDs after it calls a new cluster ready. If they never come, the provider says so. */
export async function waitForSnapshotApi(connection: Connection): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet) return;
  const { clock } = clients();
  const deadline = clock.now() + LIMIT_SECONDS * 1000;
  const classes = statefulSet.kubernetes.objects(SNAPSHOT_CLASS);
  const isMissing = (): Promise<boolean> =>
    ifFound(classes.list()).then(
      (found) => !found,
      () => false,
    );
  while ((await isMissing()) && clock.now() < deadline) await clock.sleep(3000);
}
