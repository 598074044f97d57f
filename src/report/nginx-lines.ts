// The lines of web.nginx, and the rules, that a plan changes.
import { diffArrays } from "diff";
import type { BeforeAndAfter } from "./site";

const linesOf = (text: string): string[] => (text ? text.split("\n") : []);

export function changedLines({ before, after }: BeforeAndAfter): string[] {
  if (before.nginx === undefined || after.nginx === undefined) return [];
  return diffArrays(linesOf(before.nginx), linesOf(after.nginx)).flatMap(({ added, removed, value }) =>
    added || removed ? value.map((line) => `${added ? "+" : "-"} ${line}`) : [],
  );
}

/** Those of web.proxy, _redirects and _headers. The first match wins, so a rule that moves is a change too. */
export function changedRules(before: readonly string[], after: readonly string[]): string[] {
  const [old, current] = [before, after].map(
    (rules) => new Map(rules.toReversed().map((rule) => [rule.split("\t")[0], rule.split("\t")[1]])),
  );
  const parts = diffArrays([...before], [...after]).filter(({ added, removed }) => added || removed);
  return parts.flatMap(({ added, value }) =>
    value.flatMap((rule) => {
      const [subject, effect] = rule.split("\t");
      if (!added) return current.has(subject) ? [] : `removed  ${subject} ${effect}`;
      if (!old.has(subject)) return `added    ${subject} ${effect}`;
      return old.get(subject) === effect
        ? `moved    ${subject} ${effect}`
        : `changed  ${subject} ${old.get(subject)} → ${effect}`;
    }),
  );
}
