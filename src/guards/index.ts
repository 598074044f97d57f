// The guards keep the promise: no edit is silently ignored, and none costs a protected stack its data.
export { checkAdditions } from "./additions";
export { readCatalog } from "./catalog";
export { reportDrift } from "./drift";
export { createLock } from "./lock";
export { planEdit } from "./plan";
export { reconcileRejectedUpdate } from "./provider-quirks/rejected-update";
