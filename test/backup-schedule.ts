/**
 * A daily backup schedule whose next run is about 12 hours away. A scheduled backup during a test would add snapshots
 * that the test does not expect, and would make `backup` wait, because a volume gets one snapshot in ten minutes.
 */
export const DISTANT_SCHEDULE = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
