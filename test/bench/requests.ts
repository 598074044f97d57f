import { randomBytes } from "node:crypto";
import execa from "execa";
import { interleave, run } from "./measure";

const HTML = "/usr/share/nginx/html";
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

  const input = randomBytes(5000).toString("hex");
  const urls = [];
  for (const pod of [["web-0", "--namespace=web"], ["stock"]]) {
    await execa("kubectl", ["exec", "--stdin", ...pod, "--", "sh", "-c", `cat > ${HTML}/page.html`], { input });
    urls.push(`http://${await run("kubectl", "get", "pod", ...pod, "--output=jsonpath={.status.podIP}")}/page.html`);
  }
  const rates = await interleave(urls, async (url) => {
    const report = await run(
      "wrk",
      "--threads=1",
      "--connections=32",
      "--duration=3s",
      "--header=X-Forwarded-For: 203.0.113.7",
      url,
    );
    if (/Non-2xx|Socket errors/.test(report)) throw new Error(`Not every request was answered:\n${report}`);
    return Number(/Requests\/sec:\s+(\S+)/.exec(report)?.[1]);
  });
  await run("kubectl", "delete", "pod/stock", "--now");
  return rates;
}
