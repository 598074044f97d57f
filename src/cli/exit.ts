/** Scripts rely on these, so none ever changes its meaning. */
export const EXIT = { done: 0, failed: 1, usage: 2, declined: 3 };

/** Ends a command with another exit code than that of a failure. */
export class Stop extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}
