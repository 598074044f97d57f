// The names of the keys, as the reference writes them: `cluster.nodePools.<name>.taints[].key`.
import { z } from "zod";
import { settingsSchema } from "./schema";

/** The keys that hold a value in a section of the settings, such as "region" and "maintenancePolicy.day". */
export type KeyOf<Section> = {
  [Name in keyof Section & string]: `${Name}${PathInto<NonNullable<Section[Name]>>}`;
}[keyof Section & string];

/** Empty for a value. A list of values, and a map with keys of the user's own, each count as one. */
type PathInto<Value> = Value extends string | number | boolean | string[]
  ? ""
  : Value extends (infer Block)[]
    ? `[].${KeyOf<Block>}`
    : string extends keyof Value
      ? ""
      : `.${KeyOf<Value>}`;

/** Every key at and below a schema, blocks too. */
export function knownKeys(schema: z.core.$ZodType = settingsSchema, at = ""): string[] {
  if (schema instanceof z.ZodPipe) return [...knownKeys(schema.in, at), ...knownKeys(schema.out, at)];
  if (schema instanceof z.ZodArray) return knownKeys(schema.element, `${at}[]`);
  if (schema instanceof z.ZodRecord) return knownKeys(schema.valueType, `${at}.<name>`);
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return knownKeys(schema.unwrap(), at);
  }
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([name, inner]) => {
    const key = at ? `${at}.${name}` : name;
    return [key, ...knownKeys(inner, key)];
  });
}
