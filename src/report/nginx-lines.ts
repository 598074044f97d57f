// Lists the lines of web.nginx that a plan changes.
import { diffArrays } from "diff";
import type { BeforeAndAfter } from "./site";

const linesOf = (text: string): string[] => (text ? text.split("\n") : []);

export function changedLines({ before, after }: BeforeAndAfter): string[] {
  if (before.nginx === undefined || after.nginx === undefined) return [];
  return diffArrays(linesOf(before.nginx), linesOf(after.nginx)).flatMap(({ added, removed, value }) =>
    added || removed ? value.map((line) => `${added ? "+" : "-"} ${line}`) : [],
  );
}
