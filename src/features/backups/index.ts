// web.backups: a CronJob takes a snapshot of each pod's volume, and the command `restore` puts one back.
import { mebibytes } from "../../common/quantities";
import type { Feature } from "../../stack/feature";
import { protectBackups, readBackups } from "./deployed";
import { rows, rules, schema, type BackupsSettings } from "./keys";
import type { SiteContent } from "./restore/context";

/** The price of snapshots in US dollars a month. src/stack/cost.ts gives the source of the prices. */
const SNAPSHOT_PRICE_PER_GIB = 0.06;

/** Each module is loaded on first use, so a run that does not need it starts faster. */
const load = {
  plan: () => require("./plan") as typeof import("./plan"),
  report: () => require("./report") as typeof import("./report"),
  status: () => require("./status") as typeof import("./status"),
  commands: () => require("./commands") as typeof import("./commands"),
};

export const backups = (site: SiteContent): Feature<BackupsSettings> => ({
  schema,
  rows,
  rules,
  protect: (config, deployed) => protectBackups(config, readBackups(deployed)),
  plan: (context) => load.plan().planBackups(context),
  // The estimate assumes `keep` snapshots of full volumes. A snapshot is billed only by the data in it.
  cost: ({ web }) =>
    ((web.replicas * mebibytes(web.storage)) / 1024) * (web.backups?.keep ?? 0) * SNAPSHOT_PRICE_PER_GIB,
  inspect: async (stack, _preview, health) => ({ problems: health ? await load.status().findProblems(stack) : [] }),
  describe: (preview) => load.report().describeBackups(preview),
  status: (stack) => load.status().statusChecks(stack),
  commands: (commandLine) => load.commands().addCommands(commandLine, site),
});
