// `comment.mjs STACK FILE`: makes the report in FILE the one comment of this project's stack on the pull request.
// It needs no package, so that it still replaces an older green comment when `npm ci` has failed.
import fs from "node:fs";
import path from "node:path";

const { GITHUB_API_URL, GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_TOKEN, GITHUB_STEP_SUMMARY, ...env } = process.env;
const [stack, file] = process.argv.slice(2);
const PAGE = 100;

/** The folder of the nearest Pulumi.yaml, from the repository's root. Two projects may have one name, but not one folder. */
function projectAbove(folder) {
  const isProject = ["yaml", "yml", "json"].some((type) => fs.existsSync(path.join(folder, `Pulumi.${type}`)));
  if (isProject) return path.relative(env.GITHUB_WORKSPACE ?? ".", folder) || ".";
  return path.dirname(folder) === folder ? undefined : projectAbove(path.dirname(folder));
}

const installedAt = path.dirname(path.resolve(process.argv[1])).split(`${path.sep}node_modules`)[0];
const project = projectAbove(process.cwd()) ?? projectAbove(installedAt) ?? `${env.GITHUB_WORKFLOW}/${env.GITHUB_JOB}`;
const marker = `<!-- doks-nginx preview: ${encodeURIComponent(project)} ${encodeURIComponent(stack)} -->`;

function request(method, route, body) {
  return fetch(`${GITHUB_API_URL}/${route}`, {
    method,
    headers: { authorization: `Bearer ${GITHUB_TOKEN}`, accept: "application/vnd.github+json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
}

async function github(method, route, body) {
  const response = await request(method, `repos/${GITHUB_REPOSITORY}/issues/${route}`, body);
  if (response.ok) return response.json();
  console.error(`GitHub answered ${response.status} to ${method} issues/${route}.`);
  process.exit(1);
}

async function findComment() {
  // Only a person's token has a user. That of a workflow or an app writes as a bot.
  const { login } = await request("GET", "user").then((response) => (response.ok ? response.json() : {}));
  const isOurs = ({ body, user }) =>
    (login ? user?.login === login : user?.type === "Bot") && body.startsWith("### ") && body.endsWith(marker);
  for (let page = 1; ; page++) {
    const comments = await github("GET", `${env.PULL_REQUEST}/comments?per_page=${PAGE}&page=${page}`);
    const ours = comments.find(isOurs);
    if (ours || comments.length < PAGE) return ours;
  }
}

/** A later push may get no preview, and this comment then stands. */
function footer() {
  const event = env.GITHUB_EVENT_PATH ? JSON.parse(fs.readFileSync(env.GITHUB_EVENT_PATH, "utf8")) : {};
  // GITHUB_SHA is a merge commit that the pull request does not show.
  const commit = event.pull_request?.head.sha ?? env.GITHUB_SHA;
  const run = `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${env.GITHUB_RUN_ID}`;
  const where = project === "." ? "" : ` of \`${project.replace(/[`\s]/g, " ")}\``;
  return `This is the [preview](${run})${where} at ${commit}. It says nothing about later commits.`;
}

let report = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
if (!report.startsWith("### ")) {
  report = `### \`${stack}\`: failed\n\nThe job ended before it had a report. See its log.\n`;
  fs.appendFileSync(GITHUB_STEP_SUMMARY, report);
}
const body = `${report}\n\n${footer()}\n\n${marker}`;
const comment = await findComment();
await (comment
  ? github("PATCH", `comments/${comment.id}`, { body })
  : github("POST", `${env.PULL_REQUEST}/comments`, { body }));
