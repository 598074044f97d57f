/** How a procedure talks to the person who runs it. */
export interface Terminal {
  log(line: string): void;
  warn(line: string): void;
  /** Shows the plan, and returns only if it may go ahead. `ifNot` is what the person hears after a no. */
  confirm(plan: readonly string[], ifNot?: string): Promise<void>;
}
