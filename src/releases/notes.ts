// What `up`, `status`, `drift` and the report say when the pods do not serve the folder that was last published.
import { error, warning, type Finding } from "../common/findings";
import { commandLine } from "../common/wording";
import { howToAllow } from "./allow";
import { isRolledBack, type Live } from "./live";

export function* notesOn(live: Live, stack: string): Iterable<Finding> {
  const { to, published } = live;
  if (live.isRejected) {
    const what = `with the release ${published}, / stopped answering, so the site went back to ${to}.`;
    yield error("no-home-page", "web.content", `${what} Fix the build. ${howToAllow("no-home-page")}`);
  } else if (isRolledBack(live)) {
    const undo = `To undo that: ${commandLine("rollback", stack, "--to", published)}`;
    const text = `the site is rolled back from ${published} to ${to}, until a new folder is published. ${undo}`;
    yield warning("rolled-back", "web.content", text);
  }
}
