import fs from "node:fs";
import path from "node:path";

export const CHECKOUT = path.resolve(__dirname, "../..");

/** The files as they are now, committed or not. */
export function copyCheckout(to: string): void {
  const filter = (source: string) => !["node_modules", ".git", ".dist"].includes(path.relative(CHECKOUT, source));
  fs.cpSync(CHECKOUT, to, { recursive: true, verbatimSymlinks: true, filter });
}
