// `comment.mjs STACK FILE`: makes the report in FILE the stack's one comment on the pull request.
// It needs no package, so that it still replaces an older green comment when `npm ci` has failed.
import fs from "node:fs";

const { GITHUB_API_URL, GITHUB_REPOSITORY, GITHUB_TOKEN, GITHUB_STEP_SUMMARY, PULL_REQUEST } = process.env;
const [stack, file] = process.argv.slice(2);
const marker = `<!-- doks-nginx preview: ${encodeURIComponent(stack)} -->`;
const PAGE = 100;

async function github(method, route, body) {
  const response = await fetch(`${GITHUB_API_URL}/repos/${GITHUB_REPOSITORY}/issues/${route}`, {
    method,
    headers: { authorization: `Bearer ${GITHUB_TOKEN}`, accept: "application/vnd.github+json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  if (response.ok) return response.json();
  console.error(`GitHub answered ${response.status} to ${method} issues/${route}.`);
  process.exit(1);
}

async function findComment() {
  for (let page = 1; ; page++) {
    const comments = await github("GET", `${PULL_REQUEST}/comments?per_page=${PAGE}&page=${page}`);
    // Someone who quotes the comment copies its marker.
    const ours = comments.find(({ body, user }) => user?.login === "github-actions[bot]" && body.endsWith(marker));
    if (ours || comments.length < PAGE) return ours;
  }
}

let report = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
if (!report.startsWith("### ")) {
  report = `### \`${stack}\`: failed\n\nThe job ended before it had a report. See its log.\n`;
  fs.appendFileSync(GITHUB_STEP_SUMMARY, report);
}
const body = `${report}\n${marker}`;
const comment = await findComment();
await (comment
  ? github("PATCH", `comments/${comment.id}`, { body })
  : github("POST", `${PULL_REQUEST}/comments`, { body }));
