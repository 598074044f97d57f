// Sends a release to one pod's volume, through the Kubernetes API.
import { createHash } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Container, KubernetesApi } from "../clients/kubernetes/api";
import { readShippedFile } from "../common/shipped-file";
import { archiveOf } from "./archive";
import type { Release } from "./release";
import { unpackedBytes } from "./room";

const RECEIVE = ["sh", "-c", readShippedFile(__dirname, "receive.sh"), "receive.sh"];
/** The pod starts a process for each part, and holds one in memory. */
const PART_BYTES = 2 * 1024 * 1024;
const PROGRESS_SECONDS = 3;

const status = z.enum(["has", "waits", "busy"]);
export type Status = z.infer<typeof status>;

/** Whether the pod has the release's archive, has asked its peers for it in vain, or neither. */
export async function statusOf(kubernetes: KubernetesApi, container: Container, { id }: Release): Promise<Status> {
  return status.parse(await kubernetes.exec(container, [...RECEIVE, "status", id]));
}

export async function upload(kubernetes: KubernetesApi, container: Container, release: Release): Promise<void> {
  const { id, folder } = release;
  const size = `${(folder.bytes / 1e6).toFixed(1)} MB in ${folder.files.length.toLocaleString("en")} files`;
  void pulumi.log.info(`Sending the site to ${container.pod}: ${size}.`);

  let read = 0;
  const archive = await archiveOf(release, (bytes) => (read = bytes));
  const showProgress = (): void =>
    void pulumi.log.info(
      `Sending the site: ${Math.floor((100 * read) / folder.bytes)}% of ${size}.`,
      undefined,
      undefined,
      true,
    );
  const progress = setInterval(showProgress, PROGRESS_SECONDS * 1000);
  const command = [...RECEIVE, "receive", id, String(Math.ceil(unpackedBytes(folder) / 1024))];
  const answer = await kubernetes.exec(container, command, inParts(archive)).finally(() => clearInterval(progress));
  // The client has been seen to report success for a command that was cut off.
  if (answer !== "received") throw new Error(answer || "the pod did not confirm it");
}

/** In the form that receive.sh reads. Sizes come first, since the end of the input cannot be relied on to arrive. */
export async function* inParts(archive: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const hash = createHash("sha256");
  let part: Buffer[] = [];
  let size = 0;
  for await (const chunk of archive) {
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
