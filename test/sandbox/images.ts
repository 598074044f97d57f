// Container images for a network with no registry, as archives that containerd imports.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import execa from "execa";

export interface Image {
  names: string[];
  command: string[];
  /** Tar files. */
  layers: string[];
}

/** Tags of the official image that the sandbox answers to. Any other fails to pull, as a mistyped one would. */
export const NGINX_NAMES = ["1.30.4", "1.31.4", "1.30", "stable"].flatMap((version) =>
  ["", "-alpine", "-alpine-slim"].map((variant) => `docker.io/library/nginx:${version}${variant}`),
);

export async function writeImageArchive(archive: string, images: Image[]): Promise<void> {
  const folder = fs.mkdtempSync(`${archive}-`);
  const store = (content: Buffer | string) => {
    const digest = createHash("sha256").update(content).digest("hex");
    fs.writeFileSync(path.join(folder, digest), content);
    return digest;
  };
  const manifest = images.map(({ names, command, layers }) => {
    const digests = layers.map((layer) => store(fs.readFileSync(layer)));
    const config = {
      architecture: "amd64",
      os: "linux",
      config: {
        Cmd: command,
        Env: ["PATH=/usr/sbin:/usr/bin:/bin"],
        StopSignal: command[0] === "nginx" ? "SIGQUIT" : "SIGKILL",
      },
      rootfs: { type: "layers", diff_ids: digests.map((digest) => `sha256:${digest}`) },
    };
    return { RepoTags: names, Layers: digests, Config: store(JSON.stringify(config)) };
  });
  fs.writeFileSync(path.join(folder, "manifest.json"), JSON.stringify(manifest));
  await execa("tar", ["-cf", archive, ...fs.readdirSync(folder)], { cwd: folder });
  fs.rmSync(folder, { recursive: true });
}
