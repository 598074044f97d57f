import { once } from "node:events";
import https from "node:https";
import type { AddressInfo } from "node:net";
import execa from "execa";
import { signFor } from "../sandbox/authority";

/** Serves a repository over HTTPS on loopback, since `pulumi new` takes no file:// URL. */
export async function serveRepository(folder: string) {
  const pem = await signFor(["localhost"]);
  const server = https.createServer({ key: pem, cert: pem }, (request, response) => {
    const isGreeting = request.method === "GET";
    response.setHeader("content-type", `application/x-git-upload-pack-${isGreeting ? "advertisement" : "result"}`);
    if (isGreeting) response.write("001e# service=git-upload-pack\n0000");
    const args = ["upload-pack", "--stateless-rpc", ...(isGreeting ? ["--advertise-refs"] : []), folder];
    execa("git", args, { input: request, buffer: false, reject: false }).stdout!.pipe(response);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `https://localhost:${(server.address() as AddressInfo).port}/acme/doks-nginx.git`,
    env: { SSL_CERT_FILE: `${process.env.SANDBOX}/authority.crt` },
  };
}
