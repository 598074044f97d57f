// Gets a release to one pod. The others fetch it from that one as they start.
import { setTimeout as sleep } from "node:timers/promises";
import { maxBy } from "lodash";
import type { Container } from "../clients/kubernetes/api";
import { RELEASE, type StatefulSetClient, type WebPod } from "../clients/kubernetes/stateful-set";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import { error, warning } from "../common/findings";
import { formatMebibytes, seconds } from "../common/quantities";
import { messageOf } from "../common/values";
import type { Release } from "./release";
import { roomFor } from "./room";
import { statusOf, upload, type Status } from "./upload";

export interface DeliveryArgs {
  readonly replicas: number;
  readonly storage: string;
  readonly storageClass: string;
  readonly timeout: string;
}

const KEY = "web.content";
const MOST_FAILURES = 3;
const MOST_UNANSWERED = 8;
/** A pod that is still without the site after this long cannot reach its peers, and is sent its own copy. */
const PATIENCE_SECONDS = 30;

export class Delivery {
  private readonly gibibytes: number;
  private failures = 0;
  private unanswered = 0;
  private readonly sentTo: string[] = [];
  /** When each pod was first seen starting while another had the release. */
  private readonly startingSince = new Map<string, number>();

  constructor(
    private readonly statefulSet: StatefulSetClient,
    private readonly release: Release,
    private readonly args: DeliveryArgs,
  ) {
    this.gibibytes = roomFor(release.folder, args.storageClass).gibibytes;
  }

  /** To a pod that runs already, so that a failed upload leaves the old site served and nothing rolled. */
  async beforeRollout(): Promise<void> {
    const deadline = Date.now() + seconds(this.args.timeout) * 1000;
    while (!(await this.attempt(() => this.uploadToRunningPod()))) {
      if (Date.now() > deadline) throw this.timedOut();
      await sleep(1000);
    }
  }

  /** To a pod that waits for it, as on new volumes. `rollout` tells whether Pulumi has got the StatefulSet in place. */
  async duringRollout(rollout: Promise<boolean>): Promise<void> {
    let deadline: number | undefined;
    let hasFailed = false;
    void rollout.then((succeeded) => {
      hasFailed = !succeeded;
      deadline = Date.now() + seconds(this.args.timeout) * 1000;
    });

    while (!hasFailed) {
      const isOver = deadline !== undefined;
      const isDelivered = await this.attempt(async () => {
        // With --target, the run may have left the StatefulSet out.
        if (isOver && (await this.statefulSet.wantedRelease()) !== this.release.id) return true;
        return this.uploadToStartingPod();
      });
      if (isOver && isDelivered) return;
      if (deadline && Date.now() > deadline) throw this.timedOut();
      // During the rollout the timer is unref'd, so that the process can exit if Pulumi never answers.
      await (isOver ? sleep(1000) : Promise.race([rollout, sleep(1000, undefined, { ref: false })]));
    }
  }

  /** Tells whether the rollout may begin. */
  private async uploadToRunningPod(): Promise<boolean> {
    const pods = await this.statefulSet.pods();
    if (pods.some((pod) => this.isOfRelease(pod) && pod.isServing)) return true;
    // The highest ordinal rolls first, and then serves the release to its peers.
    const staying = pods.filter(({ ordinal, container }) => ordinal < this.args.replicas && container);
    const first = maxBy(staying, "ordinal");
    if (!first?.container) return true;
    if (!(await this.growClaims(staying))) return false;

    const { kubernetes } = this.statefulSet;
    if ((await statusOf(kubernetes, first.container, this.release)) !== "has") {
      await upload(kubernetes, first.container, this.release);
    }
    return true;
  }

  /** Tells whether some pod has the release. */
  private async uploadToStartingPod(): Promise<boolean> {
    const pods = (await this.statefulSet.pods()).filter((pod) => this.isOfRelease(pod));
    const isServed = pods.some(({ isServing }) => isServing);
    const starting = pods.filter(({ isServing, container }) => !isServing && container);
    const hasRoom = await this.growClaims(pods.filter(({ isServing }) => !isServing));
    const suspects = isServed ? starting.filter((pod) => this.isOverdue(pod)) : starting;
    if (suspects.length === 0) return pods.some(({ isInitialized }) => isInitialized);

    const containers = suspects.flatMap(({ container }) => container ?? []);
    const statuses = await this.statusesOf(containers);
    if (!statuses) return false;
    const isAboutToServe =
      statuses.includes("has") || pods.some(({ isInitialized, container }) => isInitialized && !container);
    if (!isServed && isAboutToServe) return true;
    const waiting = containers[statuses.indexOf("waits")];
    if (!waiting || !hasRoom) return isServed;
    if (this.sentTo.filter((pod) => pod === waiting.pod).length >= 2) {
      throw new Error(`${waiting.pod} keeps throwing it away; see \`kubectl logs ${waiting.pod} -c publish\``);
    }
    await upload(this.statefulSet.kubernetes, waiting, this.release);
    this.sentTo.push(waiting.pod);
    return true;
  }

  /** Undefined if one cannot be asked. It has most likely just ended, so only several failures in a row count. */
  private async statusesOf(containers: Container[]): Promise<Status[] | undefined> {
    try {
      const statuses = await Promise.all(
        containers.map((one) => statusOf(this.statefulSet.kubernetes, one, this.release)),
      );
      this.unanswered = 0;
      return statuses;
    } catch (failure) {
      if (++this.unanswered > MOST_UNANSWERED) throw failure;
      return undefined;
    }
  }

  /** Pulumi grows the claims only after the rollout, which would be too late for a site that needs the room. */
  private async growClaims(pods: WebPod[]): Promise<boolean> {
    if (this.gibibytes <= 1) return true;
    const least = formatMebibytes(this.gibibytes * 1024);
    const grown = await Promise.all(pods.map((pod) => this.statefulSet.growClaim(pod, least, this.args.storage)));
    return !grown.includes(false);
  }

  private isOfRelease({ annotations }: WebPod): boolean {
    return annotations[RELEASE] === this.release.id;
  }

  private isOverdue({ name }: WebPod): boolean {
    const since = this.startingSince.get(name) ?? Date.now();
    this.startingSince.set(name, since);
    return Date.now() - since > PATIENCE_SECONDS * 1000;
  }

  /** A step that fails counts as not done yet, until it has failed a few times in a row. */
  private async attempt(step: () => Promise<boolean>): Promise<boolean> {
    try {
      const isDone = await step();
      this.failures = 0;
      return isDone;
    } catch (failure) {
      const text = `could not send the site (${messageOf(failure).replace(/\s+/g, " ")}).`;
      if (++this.failures >= MOST_FAILURES) {
        throw refusal(error("upload-failed", KEY, `${text} Run \`pulumi up\` again.`));
      }
      warnOrThrow([warning("upload-failed", KEY, `${text} Trying again.`)]);
      await sleep(this.failures * 3000);
      return false;
    }
  }

  private timedOut(): Error {
    const text = `no pod was ready to take the site within web.timeout (${this.args.timeout}). See \`kubectl get pods,pvc\`.`;
    return refusal(error("upload-failed", KEY, text));
  }
}
