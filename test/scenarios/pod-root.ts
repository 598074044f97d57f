// The file system of one of our pods, in a folder. Its scripts and its nginx run there with no cluster, and so quickly.
import fs from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import execa from "execa";
import { parseSettings } from "../../src/config/parse";
import { readFolder } from "../../src/releases/folder";
import { targetOf, type Live } from "../../src/releases/live";
import { releaseOf, type Release } from "../../src/releases/release";
import { Volume } from "../../src/releases/volume";
import { settingsFiles } from "../../src/web/config-maps";
import { MemoryKubernetes } from "../memory/kubernetes";
import { HTML, writeFiles } from "./world";

export async function releaseWith(files: Record<string, string | Buffer>): Promise<Release> {
  const project = fs.mkdtempSync(path.join(process.env.TMPDIR!, "site-"));
  writeFiles(path.join(project, "site"), files);
  return (await releaseOf(readFolder({ program: project, project }, "site").folder))!;
}

export const DEFAULTS = parseSettings({}).settings!.web;
export const SETTINGS = "settings";
const LIVE = { epoch: "epoch", settings: SETTINGS, releases: [] };

export class PodRoot {
  readonly folder = fs.mkdtempSync(path.join(process.env.TMPDIR!, "pod-"));
  readonly html = this.folder + HTML;
  /** Changes what is written to remote.sh. */
  spoil = (input: Buffer) => input;
  readonly volume = new Volume(Object.assign(new MemoryKubernetes(), { exec: this.exec.bind(this) }), {
    namespace: "web",
    pod: "web-0",
    name: "nginx",
  });
  private sequence = 0;

  constructor() {
    execa.sync("tar", ["-C", this.folder, "-xf", `${process.env.SANDBOX_RUNTIME}/nginx-layer.tar`]);
    fs.rmSync(this.html, { recursive: true });
    writeFiles(this.folder, {
      "dev/null": "",
      "dev/stdout": "",
      "dev/shm/pod.conf":
        'resolver 127.0.0.1; map "" $doks_peers { default ""; } map "" $doks_fallback { default ""; }',
      "etc/doks-nginx-edge/edge.conf": "",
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
    const files = Object.entries(settingsFiles({ ...DEFAULTS, nginx })).map(([name, text]) => [
      name,
      name.endsWith(".sh") ? edit(text) : text,
    ]);
    writeFiles(`${this.folder}/etc/doks-nginx`, Object.fromEntries(files));
  }

  private async exec(_: unknown, [, , script, ...args]: string[], input?: AsyncIterable<Buffer>) {
    const { failed, all = "" } = await this.run(script, input && this.spoil(await buffer(input)), args);
    if (failed) throw new Error(all);
    return all.trim();
  }

  run(script: string, input?: Buffer, args: string[] = []) {
    const command = ["--userspec=10001:10001", this.folder, "/bin/sh", "-ec", `cd ${HTML}; ${script}`, ...args];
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

  /** Gives what `up` would print. */
  async send(release: Release) {
    let printed = "";
    await this.volume.send(release, (line) => (printed += line));
    return printed;
  }

  /** The line for the pods, with the next sequence number. */
  targetFor(to: string, more: Partial<Live> = {}) {
    return targetOf({ ...LIVE, sequence: ++this.sequence, step: "drop", to, published: to, ...more });
  }

  /** Mounts the record as a new pod finds it. */
  mount(to: string, more: Partial<Live> = {}) {
    fs.rmSync(`${this.folder}/dev/shm/target`, { force: true });
    writeFiles(this.folder, { "etc/doks-nginx-live/target": this.targetFor(to, more) });
  }

  start = () => this.sh(`sh /etc/doks-nginx/publish.sh folder ${SETTINGS}`);

  /** As a pod does that starts. `lingering` is the release before it, as the program would name it. */
  async publish(release: Release, lingering?: Release) {
    await this.send(release);
    this.mount(release.id, { lingering: lingering?.id });
    await this.start();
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
