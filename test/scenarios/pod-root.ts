// The file system of one of our pods, in a folder. Its scripts and its nginx run there with no cluster, and so quickly.
import fs from "node:fs";
import path from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import execa from "execa";
import { archiveOf } from "../../src/releases/archive";
import { readFolder } from "../../src/releases/folder";
import { releaseOf, type Release } from "../../src/releases/release";
import { inParts } from "../../src/releases/upload";
import { settingsFiles } from "../../src/web/config-maps";
import { HTML, writeFiles } from "./world";

export async function releaseWith(files: Record<string, string | Buffer>): Promise<Release> {
  const project = fs.mkdtempSync(path.join(process.env.TMPDIR!, "site-"));
  writeFiles(path.join(project, "site"), files);
  return (await releaseOf(readFolder({ program: project, project }, "site").folder))!;
}

/** What `pulumi up` writes to receive.sh. */
export const uploadOf = async (release: Release) =>
  buffer(Readable.from(inParts(await archiveOf(release, () => undefined))));

export class PodRoot {
  readonly folder = fs.mkdtempSync(path.join(process.env.TMPDIR!, "pod-"));
  readonly html = this.folder + HTML;

  constructor() {
    execa.sync("tar", ["-C", this.folder, "-xf", `${process.env.SANDBOX_RUNTIME}/nginx-layer.tar`]);
    fs.rmSync(this.html, { recursive: true });
    writeFiles(this.folder, {
      "dev/null": "",
      "dev/stdout": "",
      "dev/shm/pod.conf":
        'resolver 127.0.0.1; map "" $doks_peers { default ""; } map "" $doks_fallback { default ""; }',
      "etc/doks-nginx-edge/edge.conf": "",
      "etc/doks-nginx/receive.sh": fs.readFileSync("src/releases/receive.sh"),
    });
    for (const folder of [this.html, `${this.folder}/proc`]) fs.mkdirSync(folder);
    execa.sync("mount", ["--bind", "/dev/null", `${this.folder}/dev/null`]);
    execa.sync("mount", ["-t", "proc", "proc", `${this.folder}/proc`]);
    execa.sync("mount", ["-t", "tmpfs", "-o", "size=8m", "volume", this.html]);
    execa.sync("chown", ["-R", "10001", this.html, `${this.folder}/dev/shm`, `${this.folder}/dev/stdout`]);
    this.configure("");
  }

  /** `edit` changes each script on its way in. */
  configure(nginx: string, edit = (script: string) => script) {
    const files = Object.entries(settingsFiles(nginx)).map(([name, text]) => [
      name,
      name.endsWith(".sh") ? edit(text) : text,
    ]);
    writeFiles(`${this.folder}/etc/doks-nginx`, Object.fromEntries(files));
  }

  run(script: string, input?: Buffer) {
    const command = ["--userspec=10001:10001", this.folder, "/bin/sh", "-ec", `cd ${HTML}; ${script}`];
    return execa("chroot", command, {
      input,
      all: true,
      reject: false,
      detached: true,
      timeout: 60_000,
      env: { PEERS: "" },
    });
  }

  /** Fails the test unless the script succeeds. */
  async sh(script: string, input?: Buffer) {
    const { failed, all } = await this.run(script, input);
    if (failed) throw new Error(`${script} failed:\n${all}`);
    return all!;
  }

  async receive(release: Release) {
    await this.sh(`sh /etc/doks-nginx/receive.sh receive ${release.id} 1`, await uploadOf(release));
  }

  /** `lingering` is the release before it, as the program would name it. */
  async publish(release: Release, lingering?: Release) {
    await this.receive(release);
    await this.sh(`sh /etc/doks-nginx/publish.sh folder ${release.id} ${lingering?.id ?? "none"}`);
  }

  /** What nginx would serve, by path. An empty folder has a slash at its end. */
  served(folder = "") {
    const files: Record<string, string> = {};
    const entries = fs.readdirSync(path.join(this.html, folder), { withFileTypes: true });
    if (entries.length === 0) files[folder] = "";
    for (const entry of entries.filter(({ name }) => name !== ".doks-nginx")) {
      const name = folder + entry.name;
      Object.assign(
        files,
        entry.isDirectory() ? this.served(`${name}/`) : { [name]: fs.readFileSync(path.join(this.html, name), "utf8") },
      );
    }
    return files;
  }
}
