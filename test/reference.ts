// The last column of docs/configuration.md, from the rows. `npm run reference` writes it.
import fs from "node:fs";
import { mapKeys } from "lodash";
import { isEnabled } from "../src/deployed/provider-outputs";
import { CLUSTER_ROWS, STACK_ROWS } from "../src/guards/rows/cluster";
import { DEFAULT_POOL_ROWS, EXTRA_POOL_ROWS } from "../src/guards/rows/pools";
import { blockOf, type Change, type Row } from "../src/guards/rows/row";
import { WEB_ROWS } from "../src/guards/rows/web";

export const PAGE = "docs/configuration.md";

const under = (prefix: string, rows: Record<string, Row>) => mapKeys(rows, (_, key) => `${prefix}.${key}`);

/** By the key as the reference writes it. */
export const ALL_ROWS: Record<string, Row> = {
  ...STACK_ROWS,
  ...under("cluster", CLUSTER_ROWS),
  ...under("cluster.nodePool", DEFAULT_POOL_ROWS),
  ...under("cluster.nodePools.<name>", EXTRA_POOL_ROWS),
  ...under("web", WEB_ROWS),
};

function onChange(change: Change): string {
  switch (change.does) {
    case "update":
      return "It applies in place.";
    case "roll the pods":
      return "The pods roll.";
    case "upgrade":
      return "A higher version upgrades the cluster, which replaces every node. A lower one applies only to a new cluster.";
    case "switch on only":
      return "`true` applies in place, and `false` only to a new cluster.";
    case "rebuild":
      return `It rebuilds ${change.deletes}.`;
    case "refuse":
      return "It is refused.";
  }
}

function onRemoval(key: string, { removal }: Row): string | undefined {
  const block = blockOf(key.replace(/^cluster\./, ""));
  switch (removal.does) {
    case "change to the default":
      return undefined;
    case "nothing":
      return "If you remove it, the running cluster keeps its value.";
    case "switch off":
      if (isEnabled(removal.value("1.36.1-do.0"))) return `Removing \`${block}\` puts it back to the default.`;
      return `Removing \`${block}\` switches it off.`;
    case "reset":
      return "Removing the whole list sets the values that are named above.";
    case "leave a placeholder":
      return "If you remove the last one, `doks-nginx` takes its place.";
  }
}

export function whatAChangeDoes(key: string): string {
  const row = ALL_ROWS[key];
  return [onChange(row.change), row.note, onRemoval(key, row)].filter(Boolean).join(" ");
}

if (require.main === module) {
  const allButTheLastCell = /^(\| `([^`]+)` +\|([^|]*\|){4}).*$/gm;
  const page = fs.readFileSync(PAGE, "utf8");
  fs.writeFileSync(
    PAGE,
    page.replace(allButTheLastCell, (_, start: string, key: string) => `${start} ${whatAChangeDoes(key)} |`),
  );
}
