// A Kubernetes Lease that serves as the lock of releases, rollbacks and restores, so that only one runs at a time.
import { randomUUID } from "node:crypto";
import { CONFLICT, ifFound, ignoring, NOT_FOUND } from "../errors";
import type { Clock, Terminal } from "../process";
import type { Objects } from "./api";
import { LEASE, type ItemOf } from "./kinds";
import type { StatefulSetClient } from "./stateful-set";

type Stored = ItemOf<typeof LEASE>;

const NAME = "doks-nginx";
/** If the Lease's holder is killed, other runs wait this long before they take the Lease over. */
const DURATION_SECONDS = 15;
const RENEWAL_MS = 4000;

export class LeaseLost extends Error {}

export class Lease {
  isHeld = false;
  private readonly leases: Objects<Stored>;
  private readonly holderIdentity: string;
  private renewedAt = 0;
  private timer?: NodeJS.Timeout;

  /** `purpose`, such as "a restore", is shown to any other run that waits for the Lease. */
  constructor(
    { kubernetes, namespace }: StatefulSetClient,
    private readonly clock: Clock,
    purpose: string,
  ) {
    this.leases = kubernetes.objects(LEASE, namespace);
    this.holderIdentity = `${purpose} (run ${randomUUID().slice(0, 8)})`;
  }

  /**
   * Takes the Lease, or takes over an expired one. Returns true if another run was holding it, and throws if that run
   * still holds it after `seconds` plus the Lease's duration.
   */
  async acquire(seconds: number, terminal: Pick<Terminal, "log">): Promise<boolean> {
    const { clock } = this;
    const started = clock.now();
    // Clocks differ between machines, so a Lease counts as expired once this run has seen no renewal for its duration.
    let other: { version?: string; since: number } | undefined;
    for (;;) {
      const found = await this.read();
      if (this.isOurs(found)) break;
      if (!found) {
        await ignoring([CONFLICT], this.leases.create(NAME, { spec: this.spec() }));
        continue;
      }
      const holder = found.spec.holderIdentity;
      if (!other) terminal.log(`Waiting for ${holder} to end.`);
      if (!other || other.version !== found.metadata.resourceVersion) {
        other = { version: found.metadata.resourceVersion, since: clock.now() };
      }
      const isExpired = clock.now() - other.since >= DURATION_SECONDS * 1000;
      const isTimeUp = clock.now() - started > (seconds + DURATION_SECONDS) * 1000;
      if (isExpired) await this.write(found);
      else if (isTimeUp) throw new Error(`${holder} is still under way`);
      else await clock.sleep(1000);
    }
    this.isHeld = true;
    this.renewedAt = clock.now();
    clearInterval(this.timer);
    this.timer = setInterval(() => void this.check().catch(() => undefined), RENEWAL_MS).unref();
    return other !== undefined;
  }

  /** Renews the Lease when due. Throws LeaseLost if another run has taken it, for example while a laptop slept. */
  async check(): Promise<void> {
    if (!this.isHeld) return;
    const found = await this.read();
    if (!found || !this.isOurs(found)) throw new LeaseLost("Another run has taken over from this one.");
    if (this.clock.now() - this.renewedAt < RENEWAL_MS / 2) return;
    this.renewedAt = this.clock.now();
    await this.write(found);
  }

  /** Deletes the Lease. Errors are ignored, because a Lease that is left behind expires by itself. */
  async release(): Promise<void> {
    if (!this.isHeld) return;
    this.isHeld = false;
    clearInterval(this.timer);
    const found = await this.read().catch(() => undefined);
    if (found && this.isOurs(found)) await this.leases.delete(NAME, found.metadata.uid).catch(() => undefined);
  }

  private read(): Promise<Stored | undefined> {
    return ifFound(this.leases.read(NAME));
  }

  private isOurs(lease?: Stored): boolean {
    return lease?.spec.holderIdentity === this.holderIdentity;
  }

  private write({ metadata: { resourceVersion } }: Stored): Promise<void> {
    const body = { metadata: { resourceVersion }, spec: this.spec() };
    return ignoring([CONFLICT, NOT_FOUND], this.leases.patch(NAME, body));
  }

  private spec(): object {
    // The API server requires six decimal places in renewTime.
    const renewTime = new Date(this.clock.now()).toISOString().replace("Z", "000Z");
    return { holderIdentity: this.holderIdentity, leaseDurationSeconds: DURATION_SECONDS, renewTime };
  }
}
