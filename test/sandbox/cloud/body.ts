import { isPlainObject, mapKeys } from "lodash";

/** A request's JSON as an API written in Go reads it: a field's name in any letter case, and null as "not given". */
export function readBody(json: string): unknown {
  return JSON.parse(json || "{}", (name, value: unknown) => {
    // The keys of a map are data, not the names of fields.
    const hasFields = isPlainObject(value) && name.toLowerCase() !== "labels";
    return hasFields ? mapKeys(value as object, (_, field) => field.toLowerCase()) : (value ?? undefined);
  });
}
