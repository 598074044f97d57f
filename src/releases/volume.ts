// A pod's volume, through remote.sh and the Kubernetes API.
import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { once, sumBy } from "lodash";
import { z } from "zod";
import type { Container, KubernetesApi } from "../clients/kubernetes/api";
import { readShippedFile } from "../common/shipped-file";
import { show } from "../common/findings";
import { count, inMegabytes } from "../common/wording";
import { archiveOf } from "./archive";
import { SEPARATOR } from "./folder";
import { listedPath, manifestOf, type Release } from "./release";

/** The pod starts a process for each part, and holds one in memory. */
const PART_BYTES = 2 * 1024 * 1024;

const remoteScript = once(() =>
  ["scripts/common.sh", "scripts/stage.sh", "remote.sh"]
    .map((name) => readShippedFile(__dirname, name))
    .join("")
    .replace(/^\s*#.*\n/gm, ""),
);

const ifSet = z.string().transform((text) => text || undefined);
const volumeState = z.object({
  /** The release that it serves, and the one whose assets linger. */
  current: ifSet,
  previous: ifSet,
  /** The `markOf` the last step that it has taken. */
  applied: ifSet,
  /** The releases that it has whole. */
  kept: z.string().transform((ids) => ids.split(" ").filter(Boolean)),
  /** What its nginx answers to a request for /. */
  home: z.string().transform((status) => Number(status) || undefined),
  /** Whether the pod cannot start until it is sent a release. */
  isWaiting: z.boolean(),
  /** Whether this very command has found the release whole. */
  isStaged: z.boolean(),
});
export type VolumeState = z.infer<typeof volumeState>;

/** Each file's mtime and size, by its path. */
export type Listing = ReadonlyMap<string, string>;

export class Volume {
  constructor(
    private readonly kubernetes: KubernetesApi,
    private readonly container: Container,
  ) {}

  async state(): Promise<VolumeState> {
    return (await this.run(["status"])).state;
  }

  /** The files that it serves, or those of a kept release. */
  async list(id?: string): Promise<{ files: Listing; state: VolumeState }> {
    const { text, state } = await this.run(["list", id ? `kept/${id}/files` : "current"]);
    const entries = text.split(SEPARATOR).map((entry) => /^\n*(\d+ \d+) \.\/([^]*)$/.exec(entry));
    return { files: new Map(entries.flatMap((match) => (match ? [[match[2], match[1]]] : []))), state };
  }

  /** Stages a release from what the volume and its peers have. */
  async fetch(id: string): Promise<VolumeState> {
    return (await this.run(["fetch", id])).state;
  }

  /** Stages a release by sending its manifest, and then the files that the volume lacks. */
  async send({ id, folder, files }: Release, log: (line: string) => void): Promise<VolumeState> {
    const manifest = manifestOf(files);
    const kilobytes = String(Math.ceil((3 * manifest.length) / 1024) + 64);
    const offer = await this.run(["offer", id, kilobytes], Readable.from([gzipSync(manifest)]));
    if (offer.state.isStaged) return offer.state;

    const paths = new Set(offer.text.split("\n"));
    const lacking = files.filter((file) => paths.has(listedPath(file)));
    log(`Sending ${count(lacking.length, "file")} to ${this.container.pod}: ${inMegabytes(sumBy(lacking, "size"))}.`);
    const { text, state } = await this.run(["receive", id], await archiveOf(folder, lacking));
    if (!state.isStaged) throw new Error(text.trim() || "the pod could not put the release together");
    return state;
  }

  async follow(settings: string, target: string, log?: (line: string) => void): Promise<VolumeState> {
    const { text, state } = await this.run(["follow", settings, target]);
    const moved = [...text.matchAll(/^moved (?:\.\/)?(.*) to .*\/displaced\//gm)].map(([, path]) => show(path));
    if (moved.length > 0) {
      const names = moved.slice(0, 5).join(", ");
      log?.(
        `${this.container.pod} had ${count(moved.length, "file")} of someone's in the way, now in .doks-nginx/displaced/: ${names}.`,
      );
    }
    return state;
  }

  private async run(args: string[], input?: AsyncIterable<Buffer>): Promise<{ text: string; state: VolumeState }> {
    const command = ["sh", "-c", remoteScript(), "remote.sh", ...args];
    const output = await this.kubernetes.exec(this.container, command, input && inParts(input));
    const lastLine = output.lastIndexOf("\n") + 1;
    // The client has been seen to report success for a command that was cut off.
    if (!output.endsWith("}")) throw new Error(output.slice(lastLine) || "the pod did not confirm it");
    return { text: output.slice(0, lastLine), state: volumeState.parse(JSON.parse(output.slice(lastLine))) };
  }
}

/** In the form that remote.sh reads. Sizes come first, since the end of the input cannot be relied on to arrive. */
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
