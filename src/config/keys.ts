import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { settingsSchema } from "./schema";

/** Every key at and below a schema, as in `cluster.nodePools.<name>.taints[].key`. */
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

/** The known key that an unknown one was most likely meant to be. It may be at another level. */
export function nearestKey(parent: string, name: string): string {
  const poolName = /^cluster\.nodePools\.([^.]+)/.exec(parent)?.[1] ?? "<name>";
  const level = parent.replace(/\[\d+\]/g, "[]");
  const typed = name.slice(0, 100).toLowerCase();
  const cost = (key: string): number => {
    const dot = key.lastIndexOf(".");
    const known = key.slice(dot + 1).toLowerCase();
    const spelling = Math.min(
      distance(typed, known) / Math.max(typed.length, known.length),
      known.startsWith(typed) ? 0.3 : 1,
    );
    const isSibling = key.slice(0, Math.max(dot, 0)) === level;
    return spelling + (isSibling ? 0 : key.startsWith(level) ? 0.35 : 0.4);
  };
  const keys = knownKeys().map((key) => key.replace("<name>", poolName));
  const costs = keys.map(cost);
  return keys[costs.indexOf(Math.min(...costs))];
}
