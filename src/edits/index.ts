// The home of the promise: no edit is silently ignored, and none costs a protected stack its data.
export { checkAdditions } from "./additions";
export { readCatalog, type Catalog } from "./catalog";
export type { Deployed } from "../deployed";
export { reportDrift } from "./drift";
export { createLock } from "./lock";
export { planEdit, type Plan } from "./plan";
export { readDeployed } from "./read-deployed";
export { checkRetry } from "./unapplied";
