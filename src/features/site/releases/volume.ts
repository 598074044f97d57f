// Reads and changes a pod's volume, by running remote.sh in the pod through the Kubernetes exec API.
import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { gunzipSync, gzipSync } from "node:zlib";
import { once, sumBy } from "lodash";
import { z } from "zod";
import type { Container, KubernetesApi } from "../../../clients/kubernetes/api";
import type { Terminal } from "../../../clients/process";
import { showSome } from "../../../common/findings";
import { readShippedFile } from "../../../common/shipped-file";
import { messageOf, sha256 } from "../../../common/values";
import { count, formatBytes } from "../../../common/wording";
import { NO_RULES, type Rules } from "../rules-files/source";
import { archiveOf } from "./archive";
import { hasBundle, NO_BUNDLE, rulesInBundle } from "./bundle";
import { filesInManifest, pathIn, type HashedFile, type Release } from "./release";

/** An upload is sent in parts of this size. The pod starts a process for each part, and holds one part in memory. */
const PART_BYTES = 2 * 1024 * 1024;

/** Matches each line of output that starts with ./, which is a path. A path may contain a carriage return. */
const LISTED = /(?<=^|\n)\.\/[^\n]*/g;

const remoteScript = once(() =>
  ["../scripts/common.sh", "../scripts/stage.sh", "remote.sh"]
    .map((name) => readShippedFile(__dirname, name))
    .join("")
    .replace(/^ +/gm, ""),
);

const ifSet = z.string().transform((text) => text || undefined);
const words = z.string().transform((text) => text.split(" ").filter(Boolean));
const volumeState = z.object({
  /** The id of the release that the pod serves. */
  current: ifSet,
  /** The release whose removed assets are still served. Only a volume of an earlier program version reports it. */
  previous: ifSet,
  /** The version of the ConfigMap doks-nginx-live that the pod has last applied, as "EPOCH.SEQUENCE". */
  applied: ifSet,
  /** The volume holds the releases with these ids, and the compiled rules with these hashes. */
  kept: words,
  rules: words,
  /** The pod's nginx answers a request for / with this status. */
  home: z.string().transform((status) => Number(status) || undefined),
  /** This many removed assets are still served. */
  lingering: z.number(),
  /** This is true if the pod cannot start until it is sent a release. */
  isWaiting: z.boolean(),
  /** How complete the release is that the command uploaded or fetched. "damaged" has edited files, but can go live. */
  staged: z.enum(["whole", "damaged", "lacking"]),
});
export type VolumeState = z.infer<typeof volumeState>;

export interface Inspection {
  readonly state: VolumeState;
  /** The volume lacks these files of the release, or has them edited. */
  readonly damaged: readonly string[];
  /** A message that lists the hand-added or edited files that the command moved to .doks-nginx/displaced/. */
  readonly displaced?: string;
}

/** This maps each file's path to its size and the start of its hash. */
export type Listing = ReadonlyMap<string, Pick<HashedFile, "hash" | "size">>;

export class RulesRefused extends Error {}

export class Volume {
  /** A command in the pod fails once it has printed nothing for `seconds`. */
  constructor(
    private readonly kubernetes: KubernetesApi,
    private readonly container: Container,
    private readonly seconds?: number,
  ) {}

  async state(): Promise<VolumeState> {
    return (await this.run(["status"])).state;
  }

  /** Looks for files of the served release that someone has deleted or edited. */
  check(): Promise<Inspection> {
    return this.run(["check"]);
  }

  /** Lists the files of a kept release, or of the served release if no id is given. */
  async list(id?: string): Promise<{ files: Listing; state: VolumeState }> {
    const { text, state } = await this.run(["list", id ?? ""]);
    return { files: new Map(filesInManifest(text).map((file) => [file.path, file])), state };
  }

  async readFiles(id: string): Promise<HashedFile[]> {
    return filesInManifest(await this.show(`kept/${id}/manifest`, id));
  }

  async readRules(hash: string): Promise<Rules> {
    return hash === NO_BUNDLE ? NO_RULES : rulesInBundle(await this.show(`rules/${hash}`, hash));
  }

  /** Assembles a release on the volume, without serving it yet, from files on this volume and on the other pods. */
  fetch(id: string, rules: string): Promise<Inspection> {
    return this.run(["fetch", id, rules]);
  }

  /** Uploads a release without serving it yet: its rules, its manifest, and then the files that the volume lacks. */
  async send(release: Release, log: Terminal["log"], rulesOnVolume?: readonly string[]): Promise<Inspection> {
    const { id, folder, files, manifest, bundle } = release;
    const upload = (command: string, bytes: Buffer): Promise<Inspection> => {
      const kilobytes = String(Math.ceil((2 * bytes.length) / 1024) + 64);
      return this.run([command, id, bundle.hash, kilobytes], Readable.from([gzipSync(bytes, { level: 1 })]));
    };
    if (!hasBundle(rulesOnVolume, bundle.hash)) await upload("rules", Buffer.from(bundle.text));
    const offer = await upload("offer", manifest);
    if (offer.state.staged === "whole") return offer;
    if (!folder) {
      const fetched = await this.fetch(id, bundle.hash);
      return fetched.state.staged === "lacking" ? this.run(["accept", id, bundle.hash]) : fetched;
    }

    const paths = new Set(offer.damaged);
    const lacking = files.filter(({ path }) => paths.has(path));
    log(`Sending ${count(lacking.length, "file")} to ${this.container.pod}: ${formatBytes(sumBy(lacking, "size"))}.`);
    const received = await this.run(["receive", id, bundle.hash], await archiveOf(folder, lacking));
    if (received.state.staged === "whole") return received;
    throw new Error(received.text.replace(LISTED, "").trim() || "the pod could not assemble the release");
  }

  /** Runs `nginx -t` on compiled rules that the volume has. */
  async test(rules: string): Promise<VolumeState> {
    const { state } = await this.run(["test", rules]).catch((failure: unknown) => {
      const verdict = /nginx refuses the rules: (.*)/.exec(messageOf(failure))?.[1];
      if (verdict === undefined) throw failure;
      throw new RulesRefused(`nginx in ${this.container.pod} refuses the rules: ${verdict}`);
    });
    return state;
  }

  follow(settings: string, target: string): Promise<Inspection> {
    return this.run(["follow", settings, target]);
  }

  private async show(file: string, hash: string): Promise<string> {
    const { text } = await this.run(["show", file]);
    const bytes = text.trim() ? gunzipSync(Buffer.from(text, "base64")) : Buffer.alloc(0);
    if (sha256(bytes, hash.length) === hash) return bytes.toString();
    throw new Error(`${this.container.pod} has lost .doks-nginx/${file}, or someone has edited that file`);
  }

  private async run(args: string[], input?: AsyncIterable<Buffer>): Promise<Inspection & { text: string }> {
    const command = ["sh", "-c", remoteScript(), "remote.sh", ...args];
    const output = await this.kubernetes.exec(this.container, command, input && inParts(input), this.seconds);
    const lastLine = output.lastIndexOf("\n") + 1;
    // The exec client can report success for a command that was cut off, so the closing line of JSON is required.
    if (!output.endsWith("}")) throw new Error(output.slice(lastLine) || "the pod did not confirm the command");
    const text = output.slice(0, lastLine);
    const damaged = [...text.matchAll(LISTED)].map(([listed]) => pathIn(listed));
    const moved = [...text.matchAll(/^moved (?:\.\/)?(.*) to .*\/displaced\//gm)].map(([, path]) => path);
    const had = `${this.container.pod} had ${count(moved.length, "file")} that someone had added or edited under the site's names`;
    const displaced = moved.length > 0 ? `${had}, now in .doks-nginx/displaced/: ${showSome(moved)}.` : undefined;
    return { text, damaged, displaced, state: volumeState.parse(JSON.parse(output.slice(lastLine))) };
  }
}

/** Splits an upload into size-prefixed parts for remote.sh, because the exec API may never deliver EOF on stdin. */
async function* inParts(input: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const hash = createHash("sha256");
  let part: Buffer[] = [];
  let size = 0;
  for await (const chunk of input) {
    hash.update(chunk);
    part.push(chunk);
    size += chunk.length;
    if (size < PART_BYTES) continue;
    yield* [Buffer.from(`${size}\n`), ...part];
    [part, size] = [[], 0];
  }
  if (size > 0) yield* [Buffer.from(`${size}\n`), ...part];
  yield Buffer.from(`0\n${hash.digest("hex")}\n`);
}
