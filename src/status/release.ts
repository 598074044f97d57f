// Which release of the folder is live.
import { ageOf } from "../common/wording";
import type { Health } from "../health/read";
import { isRolledBack } from "../releases/live";
import type { Section } from "./section";

interface ReleaseFacts {
  readonly id: string;
  readonly commit: string | null;
  readonly rolledBack: boolean;
}

export function describeRelease({ release }: Health, now: number): Section<ReleaseFacts | null> {
  const live = release?.live;
  const served = live?.releases.find(({ id }) => id === (live.step === "add" ? live.from : live.to));
  if (!live || !served) return { facts: null, lines: [] };
  const { id, createdAt, commit } = served;
  const origin = commit ? ` from the commit ${commit.slice(0, 12)}` : "";
  return {
    facts: { id, commit: commit ?? null, rolledBack: isRolledBack(live) },
    lines: [["Release", `${id}, published ${ageOf(createdAt, now)} ago${origin}`]],
  };
}
