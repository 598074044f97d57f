// The report. All text from the preview stands in code spans or blocks, where it can neither format nor mention.
import { changesOf, verdictOf, type Change } from "./changes";
import type { Cost, Preview } from "./events";

/** Together well below the 65,536 characters of a GitHub comment. */
const ROOM = { table: 30_000, messages: 10_000, cell: 120, fields: 6 };
const SECRET_VARIABLE = /TOKEN|SECRET|PASSPHRASE|PASSWORD|ACCESS_KEY|BACKEND_URL/;

export function renderReport(stack: string, preview: Preview, env: NodeJS.ProcessEnv): string {
  // GitHub masks secrets in logs, but not in comments. Mask before cutting, or half of one could remain.
  const secrets = Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_VARIABLE.test(name) && value.trim().length >= 4 ? [value.trim()] : [],
  );
  const mask = (text: string): string =>
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text)
      .replace(/\bdo[opr]_v1_\w+/g, "[secret]");
  const code = (text: string): string => `\`${cut(mask(text), ROOM.cell).replace(/[`|\\\s]/g, " ")}\``;
  const block = (title: string, messages: string[]): string[] => {
    // Indented, since a fence could be closed from inside.
    const lines = mask(messages.join("\n"))
      .split(/\r\n?|\n/)
      .map((line) => `    ${line}`);
    return messages.length > 0 ? [title, cut(lines.join("\n"), ROOM.messages)] : [];
  };

  const changes = changesOf(preview.steps);
  const verdict = verdictOf(preview, changes);
  const { before, after } = preview.cost;
  const drops = changes.some(({ fields, risk }) => fields.includes("protect") && risk === "destroys data");
  return [
    `### ${code(stack)}: ${alarming(verdict)}`,
    ...block("The preview stopped with:", preview.errors),
    `Monthly cost in US dollars: ${dollars(before)} before, ${dollars(after)} after.`,
    ...block(
      "The cluster did not answer, so this compares with Pulumi's state only:",
      preview.unreachable ? [preview.unreachable] : [],
    ),
    ...(drops ? ["This drops `protect`: from then on, an edit or a `destroy` can delete the data."] : []),
    ...(changes.some(losesAddress) ? ["**This gives up the public address of the site.**"] : []),
    ...(changes.length > 0 ? [table(changes, code)] : []),
    ...block("Warnings:", preview.warnings),
  ].join("\n\n");
}

const losesAddress = ({ kind, name, action }: Change): boolean =>
  `${kind} ${name}` === "Service public" && ["delete", "replace"].includes(action);
const alarming = (risk: string): string => (risk === "destroys data" ? `**${risk}**` : risk);
const cut = (text: string, room: number): string => (text.length > room ? `${text.slice(0, room)}... (cut)` : text);

function dollars(cost: Cost | undefined): string {
  return cost ? [...new Set([cost.min, cost.max])].map((amount) => amount.toFixed(2)).join(" to ") : "unknown";
}

function table(changes: Change[], code: (text: string) => string): string {
  let text = "| Resource | Change | Fields | Effect |\n| --- | --- | --- | --- |";
  for (const [shown, { kind, name, action, fields, risk }] of changes.entries()) {
    const more = fields.length > ROOM.fields ? [`and ${fields.length - ROOM.fields} more`] : [];
    const cells = [
      code(`${kind} ${name}`),
      action,
      [...fields.slice(0, ROOM.fields).map(code), ...more].join(", "),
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
