export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** False for all that DigitalOcean's provider cannot tell from an absent value: false, 0, "", [] and {}. */
export function isSet(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

/** To both providers, an empty list or map can be an edit where a missing one is none. */
export const unlessEmpty = <Value extends object>(value: Value): Value | undefined =>
  isSet(value) ? value : undefined;

/** The message of whatever was thrown. */
export function messageOf(failure: unknown): string {
  return isMap(failure) && typeof failure.message === "string" ? failure.message : String(failure);
}
