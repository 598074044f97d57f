import { setTimeout } from "node:timers/promises";

export interface Clock {
  /** In milliseconds, as `Date.now`. */
  now(): number;
  sleep(milliseconds: number): Promise<void>;
}

export const systemClock: Clock = { now: Date.now, sleep: setTimeout };
