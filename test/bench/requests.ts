import { randomBytes } from "node:crypto";
import { range } from "lodash";
import { get, HTML, writeFiles } from "../scenarios/world";
import { interleave, run } from "./measure";
import { deployBeside } from "./previews";

const PAGE = randomBytes(5000).toString("hex");
/** The settings that the official image ships with. */
const STOCK_CONF = `
daemon off;
user root;
worker_processes auto;
events { worker_connections 1024; }
http {
  include /etc/nginx/mime.types;
  log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
  access_log /dev/stdout main;
  sendfile on;
  keepalive_timeout 65;
  server { listen 80; location / { root ${HTML}; } }
}`;

async function requestsPerSecond(url: string): Promise<number> {
  if ((await get(url)).text !== PAGE) throw new Error(`${url} is not the page to measure.`);
  const load = ["--threads=1", "--connections=32", "--duration=3s", "--header=X-Forwarded-For: 203.0.113.7"];
  const report = await run("wrk", ...load, url);
  if (/Non-2xx|Socket errors/.test(report)) throw new Error(`Not every request was answered:\n${report}`);
  return Number(/Requests\/sec:\s+(\S+)/.exec(report)?.[1]);
}

function redirects(plain: number, patterns: number): string {
  return [
    ...range(plain).map((number) => `/blog/old-${number} /blog/new-${number}`),
    ...range(0.9 * patterns).map((number) => `/section-${number}/* /new/:splat`),
    ...range(0.05 * patterns).flatMap((number) => [
      `/blog/tag-${number}/* /tags/:splat`,
      `/:language/old-${number} /:language`,
    ]),
  ].join("\n");
}

/** Measures three stacks: one with no rule, one with many redirects and three common headers, and one at the limits. */
export async function compareRules(): Promise<number[][]> {
  const page = { "index.html": "", "blog/page.html": PAGE };
  const _headers =
    "/*\n  X-Frame-Options: DENY\n  Referrer-Policy: same-origin\n/assets/*\n  Cache-Control: max-age=60";
  const urls = [];
  const stacks = {
    plain: page,
    rules: { ...page, _redirects: redirects(2000, 100), _headers },
    limits: { ...page, _redirects: redirects(10_000, 1000), _headers },
  };
  for (const [stack, files] of Object.entries(stacks)) {
    writeFiles(stack, files);
    await deployBeside(stack, process.cwd(), { web: { content: stack, replicas: 1, loadBalancer: undefined } });
    urls.push(`http://web-0.nginx.${stack}.svc.cluster.local/blog/page.html`);
  }
  const rates = await interleave(urls, requestsPerSecond);
  await run("kubectl", "delete", "namespace/rules", "namespace/plain", "namespace/limits");
  return rates;
}

/** Requests a second for a 10 kB page: from one of our pods, and from the same image on stock settings. */
export async function compareRequests(): Promise<number[][]> {
  const image = await run(
    "kubectl",
    "get",
    "pod/web-0",
    "--namespace=web",
    "--output=jsonpath={.spec.containers[0].image}",
  );
  const start = `mkdir -p /var/lib/nginx && printf %s "$0" > /tmp/nginx.conf && exec nginx -e stderr -c /tmp/nginx.conf`;
  await run("kubectl", "run", "stock", `--image=${image}`, "--command", "--", "sh", "-c", start, STOCK_CONF);
  await run("kubectl", "wait", "pod/stock", "--for=condition=Ready");

  const urls = [];
  for (const pod of [["web-0", "--namespace=web"], ["stock"]]) {
    await run("kubectl", "exec", ...pod, "--", "sh", "-c", `printf %s "$0" > ${HTML}/page.html`, PAGE);
    urls.push(`http://${await run("kubectl", "get", "pod", ...pod, "--output=jsonpath={.status.podIP}")}/page.html`);
  }
  const rates = await interleave(urls, requestsPerSecond);
  await run("kubectl", "delete", "pod/stock", "--now");
  return rates;
}
