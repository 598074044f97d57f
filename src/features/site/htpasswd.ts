// The secret key htpasswd, which holds the users that `auth_basic` admits. No message shows any part of its value.
import { z } from "zod";
import { error, type Finding } from "../../common/findings";
import { PREFIX } from "../../stack/config/schema";
import { PASSWORD_FILE } from "./names";
import { isPasswordPrompt, mayNameOtherPasswordFile } from "./nginx/access-rules";
import { allIn, type Directive, tryParseNginx } from "./nginx/syntax";

/** The password hashes that nginx verifies on both glibc and musl. DES is left out: it looks like a plain password. */
const HASHES = [
  /\$(apr1|1)\$[^$:\s]{1,8}\$[./A-Za-z\d]{22}/,
  /\$2[aby]\$(0[4-9]|1[0-7])\$[./A-Za-z\d]{53}/,
  /\$5\$(rounds=\d{4,7}\$)?[^$:\s]{1,16}\$[./A-Za-z\d]{43}/,
  /\$6\$(rounds=\d{4,7}\$)?[^$:\s]{1,16}\$[./A-Za-z\d]{86}/,
  /\{SHA\}[+/A-Za-z\d]{27}=/,
  /\{SSHA\}[+/A-Za-z\d]{28,200}={0,2}/,
];
const USER_AND_HASH = new RegExp(`^[^:\\p{Cc}]{1,255}:(${HASHES.map(({ source }) => source).join("|")})(:.*)?$`, "u");
const HOW_TO_HASH = "Write USER:HASH, with a hash from `openssl passwd -apr1` or `htpasswd -n`.";

const isUser = (line: string): boolean => line !== "" && !line.startsWith("#");

function whyNotPasswords(lines: readonly string[]): string | undefined {
  const seen = new Set<string>();
  for (const [index, line] of lines.entries()) {
    if (!isUser(line)) continue;
    // The message advises single quotes, because in double quotes a shell expands the $ parts of a hash to nothing.
    if (!USER_AND_HASH.test(line)) {
      return `Line ${index + 1} has no hash that nginx can verify. ${HOW_TO_HASH} In a shell, put it in single quotes.`;
    }
    const [user] = line.split(":");
    if (seen.has(user)) return `Line ${index + 1} repeats a user, and nginx would read only the first. Keep one.`;
    seen.add(user);
  }
  return seen.size > 0 ? undefined : `It names no user. ${HOW_TO_HASH}`;
}

export const htpasswd = z.unknown().transform((raw, context) => {
  // nginx would take a space before the colon as part of the user's name.
  const tidy = (line: string): string =>
    line
      .split(":")
      .map((part) => part.trim())
      .join(":");
  const lines = typeof raw === "string" ? raw.split("\n").map(tidy) : [];
  const message = whyNotPasswords(lines);
  if (!message) return `${lines.filter(isUser).join("\n")}\n`;
  context.addIssue({ code: "custom", input: "[secret]", message });
  return z.NEVER;
});

/** Yields one list for each `auth_basic` that uses the key htpasswd: that directive, then every directive in its block. */
function* promptsWithDefaultFile(block: readonly Directive[], inherited = PASSWORD_FILE): Iterable<Directive[]> {
  const file = block.find(({ name }) => name === "auth_basic_user_file")?.values[0] ?? inherited;
  const prompt = block.find(isPasswordPrompt);
  if (prompt && file === PASSWORD_FILE) yield [prompt, ...allIn(block)];
  for (const { block: inner } of block) if (inner) yield* promptsWithDefaultFile(inner, file);
}

export function* checkPasswordUse({ web, htpasswd }: { web: { nginx: string }; htpasswd?: string }): Iterable<Finding> {
  const block = tryParseNginx(web.nginx);
  const prompts = [...promptsWithDefaultFile(block ?? [])];
  const isUsed = block ? prompts.length > 0 : /\bauth_basic\s/.test(web.nginx);
  if (htpasswd && !isUsed) {
    const fix = "Add `auth_basic Staging;` to web.nginx with no auth_basic_user_file, or remove this key.";
    yield error("conflicting-keys", "htpasswd", `nothing asks for these passwords, so they protect nothing. ${fix}`);
  }
  if (htpasswd || block?.some(mayNameOtherPasswordFile)) return;
  for (const [{ line }] of prompts.filter((directives) => !directives.some(mayNameOtherPasswordFile))) {
    const fix = `Run \`pulumi config set --secret ${PREFIX}:htpasswd\`. ${HOW_TO_HASH}`;
    yield error(
      "conflicting-keys",
      "web.nginx",
      `line ${line}: auth_basic has no users, so nobody could log in. ${fix}`,
    );
  }
}
