// The report. All text from the preview stands in code spans or blocks, where it can neither format nor mention.
import { changesOf, verdictOf, type Change } from "./changes";
import type { Cost, Preview } from "./events";

/** Together well below the 65,536 characters of a GitHub comment. */
const ROOM = { table: 30_000, messages: 10_000, cell: 120, fields: 6 };
const SECRET_VARIABLE = /TOKEN|SECRET|PASSPHRASE|PASSWORD|ACCESS_KEY|BACKEND_URL/;

type Mask = (text: string) => string;

export function renderReport(stack: string, preview: Preview, env: NodeJS.ProcessEnv): string {
  const mask = maskFor(env);
  const changes = changesOf(preview.steps);
  const { errors, warnings, unreachable, overdue = [], cost } = preview;

  const parts = [`### ${code(stack, mask)}: ${alarming(verdictOf(preview, changes))}`];
  if (errors.length > 0) parts.push("The preview stopped with:", block(errors, mask));
  parts.push(`Monthly cost in US dollars: ${dollars(cost.before)} before, ${dollars(cost.after)} after.`);
  if (unreachable) {
    parts.push("The cluster did not answer, so this compares with Pulumi's state only:", block([unreachable], mask));
  }
  if (overdue.length > 0) parts.push("**Backups are overdue:**", block(overdue, mask));
  if (changes.some(dropsProtection)) {
    parts.push("This drops `protect`: from then on, an edit or a `destroy` can delete the data.");
  }
  if (changes.some(losesAddress)) parts.push("**This gives up the public address of the site.**");
  if (changes.length > 0) parts.push(table(changes, mask));
  if (warnings.length > 0) parts.push("Warnings:", block(warnings, mask));
  return parts.join("\n\n");
}

/** GitHub masks secrets in logs, but not in comments. Mask before cutting, or half of one could remain. */
function maskFor(env: NodeJS.ProcessEnv): Mask {
  const secrets = Object.keys(env)
    .filter((name) => SECRET_VARIABLE.test(name))
    .map((name) => env[name]?.trim() ?? "")
    .filter((secret) => secret.length >= 4);
  return (text) => {
    for (const secret of secrets) text = text.replaceAll(secret, "[secret]");
    return text.replace(/\bdo[opr]_v1_\w+/g, "[secret]");
  };
}

function code(text: string, mask: Mask): string {
  return `\`${cut(mask(text), ROOM.cell).replace(/[`|\\\s]/g, " ")}\``;
}

/** Indented, since a fence could be closed from inside. */
function block(messages: string[], mask: Mask): string {
  const lines = mask(messages.join("\n")).split(/\r\n?|\n/);
  return cut(lines.map((line) => `    ${line}`).join("\n"), ROOM.messages);
}

const dropsProtection = ({ fields, risk }: Change): boolean => fields.includes("protect") && risk === "destroys data";
const losesAddress = ({ kind, name, action }: Change): boolean =>
  `${kind} ${name}` === "Service public" && ["delete", "replace"].includes(action);
const alarming = (risk: string): string => (risk === "destroys data" ? `**${risk}**` : risk);
const cut = (text: string, room: number): string => (text.length > room ? `${text.slice(0, room)}... (cut)` : text);

function dollars(cost: Cost | undefined): string {
  return cost ? [...new Set([cost.min, cost.max])].map((amount) => amount.toFixed(2)).join(" to ") : "unknown";
}

function table(changes: Change[], mask: Mask): string {
  let text = "| Resource | Change | Fields | Effect |\n| --- | --- | --- | --- |";
  for (const [shown, { kind, name, action, fields, risk }] of changes.entries()) {
    const more = fields.length > ROOM.fields ? [`and ${fields.length - ROOM.fields} more`] : [];
    const cells = [
      code(`${kind} ${name}`, mask),
      action,
      [...fields.slice(0, ROOM.fields).map((field) => code(field, mask)), ...more].join(", "),
      alarming(risk),
    ];
    const row = `\n| ${cells.join(" | ")} |`;
    if (text.length + row.length > ROOM.table) {
      return `${text}\n\n${changes.length - shown} more changes do not fit. The gravest come first.`;
    }
    text += row;
  }
  return text;
}
