// The sandbox works on a copy of the checkout. This brings the user's own folder into it, and again after each change.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import execa from "execa";

export class Mirror {
  private copied = "";

  constructor(
    private readonly source: string,
    private readonly copy: string,
  ) {}

  async update(): Promise<void> {
    this.copied = await this.listing();
    fs.rmSync(this.copy, { recursive: true, force: true });
    fs.mkdirSync(path.dirname(this.copy), { recursive: true });
    await execa("cp", ["-RH", this.source, this.copy], { reject: false });
  }

  /** Until the folder has changed, and then stood still for a second. A build may delete it whole, which ends any watch on it. */
  async changed(): Promise<void> {
    for (let [before, now] = ["", ""]; now === "" || now === this.copied || now !== before; await sleep(1000)) {
      [before, now] = [now, await this.listing()];
    }
  }

  private async listing(): Promise<string> {
    return (await execa("find", ["-H", this.source, "-type", "f", "-printf", "%p %s %T@\\n"], { reject: false }))
      .stdout;
  }
}
