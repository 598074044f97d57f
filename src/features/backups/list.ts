// The `backups` command lists the backups and the retained volumes that can be restored.
import { messageOf } from "../../common/values";
import { ageOf, commandLine, formatTable, inUtc } from "../../common/wording";
import { podName } from "../../core/names";
import { settingsFor, type Stack } from "../../stack/open";
import { isListed, sourcesIn, viewAccount, viewCluster, type Source } from "./inventory";

export async function listBackups(stack: Stack, { json = false }): Promise<void> {
  const { name, statefulSet, clock, terminal } = stack;
  // The cluster is read before DigitalOcean, so that a snapshot which is taken in between does not look deleted.
  const cluster = await (statefulSet && viewCluster(statefulSet))?.catch((failure: unknown) => {
    terminal.warn(`The cluster did not answer, so this is only what DigitalOcean knows. ${messageOf(failure)}`);
    return undefined;
  });
  const sources = sourcesIn(await viewAccount(stack), cluster).filter(isListed);
  const web = statefulSet ?? settingsFor(stack, "web.name").web;

  const entries = sources.map((source) => asJson(source, web));
  if (json) terminal.log(JSON.stringify(entries, null, 2));
  else if (sources.length === 0) terminal.log(`${name} has no backup, and no retained volume.`);
  else terminal.log([...asTable(sources, web, clock.now()), "", ...notesOn(sources, name)].join("\n"));
}

/** Users' scripts read the output of `backups --json`, so a field is never renamed. */
function asJson(source: Source, web: { name: string }): object {
  const { id, kind, whose, volumeId, ordinal, createdAt, gibibytes, problem, isPruned } = source;
  return {
    id,
    kind,
    pod: ordinal ?? null,
    podName: ordinal === undefined ? null : podName(web, ordinal),
    createdAt,
    sizeGiB: gibibytes ?? null,
    ready: problem === undefined,
    problem: problem ?? null,
    retained: !isPruned,
    volumeId: volumeId ?? null,
    uncertain: whose === "uncertain",
  };
}

function asTable(sources: Source[], web: { name: string }, now: number): string[] {
  return formatTable([
    ["POD", "KIND", "CREATED", "AGE", "SIZE", "VOLUME", "ID", "READY"],
    ...sources.map(({ id, kind, whose, volumeId, ordinal, createdAt, gibibytes, problem, isPruned }) => [
      ordinal === undefined ? "?" : podName(web, ordinal),
      whose === "uncertain" ? `uncertain ${kind}` : `${isPruned ? "" : "retained "}${kind}`,
      inUtc(createdAt),
      ageOf(createdAt, now),
      gibibytes ? `${gibibytes}Gi` : "",
      volumeId?.slice(0, 8) ?? "",
      id,
      problem ? `no: ${problem}` : "yes",
    ]),
  ]);
}

function* notesOn(sources: Source[], stack: string): Iterable<string> {
  yield `To restore one: ${commandLine("restore", stack, "--from ID")}`;
  if (sources.some(({ whose, isPruned }) => whose === "ours" && !isPruned)) {
    yield "A retained backup or volume is never pruned, and is billed until you delete it: doctl compute snapshot|volume delete ID";
  }
  if (sources.some(({ kind }) => kind === "volume")) {
    yield "A volume's date is when it was created. It holds the files as its pod last left them.";
  }
  if (sources.some(({ whose }) => whose === "uncertain")) {
    yield "An uncertain entry may belong to another stack of the same name, or to a deleted cluster. Only --from restores it.";
  }
}
