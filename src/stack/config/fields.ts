// The value types of the config schema. Each type accepts common spellings, and its error says what to write.
import * as path from "node:path";
import ipaddr from "ipaddr.js";
import { uniqBy } from "lodash";
import { z } from "zod";
import { formatMebibytes, formatMillicores, mebibytes, millicores } from "../../common/quantities";
import { isMap } from "../../common/values";

export type Field<T> = z.ZodType<T, unknown>;

const MOST_ENTRIES = 200;
export const isBlank = (value: unknown): boolean =>
  value === null || value === undefined || (typeof value === "string" && value.trim() === "");

/** Returns a scalar field. `read` receives the trimmed text, and returns undefined to reject the value. */
export function scalar<T>(fix: string, read: (text: string, raw: unknown) => T | undefined): Field<T> {
  return z.unknown().transform((raw, context) => {
    const isScalar = typeof raw === "string" || typeof raw === "number" || typeof raw === "boolean";
    const value = isScalar ? read(String(raw).trim(), raw) : undefined;
    if (value !== undefined) return value;
    context.addIssue({ code: "custom", message: fix });
    return z.NEVER;
  });
}

/** Returns a block that rejects unknown keys. A known key with a blank value counts as absent. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): Field<z.output<z.ZodObject<Shape>>> {
  function dropBlanks(value: unknown): unknown {
    if (!isMap(value)) return value;
    const entries = Object.entries(value).filter(([key, item]) => !(Object.hasOwn(shape, key) && isBlank(item)));
    return Object.fromEntries(entries);
  }
  const block = z.strictObject(shape, `Write a map, with keys such as ${Object.keys(shape)[0]}.`);
  return z.preprocess((value, context) => dropBlanks(refuseProto(value, context)), block);
}

/** Reports a key named `__proto__`, which zod would silently skip. */
function refuseProto(value: unknown, context: z.core.$RefinementCtx): unknown {
  if (isMap(value) && Object.hasOwn(value, "__proto__")) {
    const message = "JavaScript reserves this name. Choose another.";
    context.addIssue({ code: "custom", path: ["__proto__"], input: "__proto__", message });
  }
  return value;
}

export function list<T>(item: Field<T>, most = MOST_ENTRIES): Field<T[]> {
  const dropBlanks = (value: unknown): unknown =>
    Array.isArray(value) ? value.filter((entry) => !isBlank(entry)) : value;
  return z.preprocess(dropBlanks, z.array(item, "Write a list, as in [a, b].").max(most, `List at most ${most}.`));
}

export function dictionary<T>(
  key: RegExp,
  keyFix: string,
  value: Field<T>,
  fix = "Write a map, as in {name: value}.",
): Field<Record<string, T>> {
  const record = z.record(z.string().regex(key), value, {
    error: ({ code }) => (code === "invalid_key" ? keyFix : fix),
  });
  return z
    .preprocess(refuseProto, record)
    .refine((entries) => Object.keys(entries).length <= MOST_ENTRIES, `Give at most ${MOST_ENTRIES} entries.`);
}

export const text = (pattern: RegExp, fix: string): Field<string> =>
  scalar(fix, (value) => (pattern.test(value) ? value : undefined));

export const lowerCase = (pattern: RegExp, fix: string): Field<string> =>
  scalar(fix, (value) => (pattern.test(value.toLowerCase()) ? value.toLowerCase() : undefined));

export function oneOf<const T extends string>(...choices: T[]): Field<T> {
  return scalar(`Use one of ${choices.join(", ")}.`, (value) =>
    choices.find((choice) => choice.toLowerCase() === value.toLowerCase()),
  );
}

const trueOrFalse = z.stringbool();
export const flag: Field<boolean> = scalar("Use true or false.", (value) => trueOrFalse.safeParse(value).data);

export function wholeNumber(least: number, most: number, why = ""): Field<number> {
  return scalar(`Use a whole number from ${least} to ${most}. ${why}`.trim(), (value) =>
    /^\d+$/.test(value) && Number(value) >= least && Number(value) <= most ? Number(value) : undefined,
  );
}

export const fraction: Field<number> = scalar("Use a number from 0 to 1.", (value) =>
  /^(0?\.\d+|0|1(\.0+)?)$/.test(value) ? Number(value) : undefined,
);

export const duration = lowerCase(
  /^(?=.*[1-9])(\d{1,3}h)?(\d{1,4}m)?(\d{1,5}s)?$/,
  "Use a time with its unit, such as 90s, 10m or 1h30m.",
);
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const uuid = lowerCase(UUID, "Use the UUID that DigitalOcean shows for the resource.");

export const timeOfDay: Field<string> = scalar('Use hours and minutes in UTC, such as "04:00".', (value) =>
  /^([01]?\d|2[0-3]):[0-5]\d$/.test(value) ? value.padStart(5, "0") : undefined,
);

export function kubernetesName(longest: number): Field<string> {
  const pattern = new RegExp(`^[a-z]([a-z0-9-]{0,${longest - 2}}[a-z0-9])?$`);
  return lowerCase(pattern, `Use up to ${longest} letters, digits and dashes, with a letter first and no dash last.`);
}

const MINOR = /^1\.[1-9]\d{0,2}$/;
const SLUG = /^1\.[1-9]\d{0,2}\.(0|[1-9]\d{0,2})-do\.(0|[1-9]\d{0,2})$/;
const VERSION_FIX =
  'Use latest, a minor in quotes ("1.36") or a full slug (1.36.1-do.0). Without quotes, YAML reads 1.40 as 1.4.';
export const version = scalar(VERSION_FIX, (value, raw) => {
  // YAML reads an unquoted 1.40 as 1.4, so a number is accepted only if it has two decimals.
  if (typeof raw === "number" && !/^1\.\d\d$/.test(value)) return undefined;
  const bare = value.toLowerCase().replace(/^v/, "").replace(/\.$/, "");
  return bare === "latest" || MINOR.test(bare) || SLUG.test(bare) ? bare : undefined;
});

const LABEL_KEY = /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const LABEL_KEY_FIX = "Use a Kubernetes label name, such as tier or example.com/tier.";
export const labelKey = text(LABEL_KEY, LABEL_KEY_FIX);
export const labelValue: Field<string> = scalar(
  "Use up to 63 letters, digits, dots, dashes and underscores. Put a number in quotes: YAML reads 1.10 as 1.1.",
  (value, raw) =>
    typeof raw !== "number" && /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/.test(value) ? value : undefined,
);
const labelValueOrEmpty = z.preprocess((value) => value ?? "", labelValue);
export const labels = dictionary(LABEL_KEY, LABEL_KEY_FIX, labelValueOrEmpty).default({});

const tag = text(
  /^(?!k8s|terraform:)[\w:-]{1,255}$/i,
  "Use up to 255 letters, digits, colons, dashes and underscores, not starting with k8s or terraform:.",
);
/** DigitalOcean treats tags that differ only in case as the same tag. */
const withoutRepeats = (all: string[]): string[] => uniqBy(all, (one) => one.toLowerCase());
export const tags = list(tag).transform(withoutRepeats).default([]);

export const image = text(
  /^(?=.{1,400}$)[a-z0-9][\w.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/,
  "Use an image reference, such as docker.io/library/nginx:1.30.4-alpine-slim.",
);

export const hostName = (example: string): Field<string> =>
  lowerCase(
    /^(?=.{4,253}$)([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{1,62}$/,
    `Use a bare host name, such as ${example}, with no dot at the end.`,
  );

export const absolutePath = scalar(
  "Use an absolute path with no spaces or colons, such as /var/cache/site.",
  (value) => (/^\/[^\s:]{1,200}$/.test(value) ? path.posix.resolve(value) : undefined),
);

const isCidr = (value: string): boolean => ipaddr.IPv4.isValidCIDRFourPartDecimal(value);

const SUBNET_FIX = "Use a private IPv4 network by its first address, such as 10.100.0.0/16.";
export const privateSubnet = scalar(SUBNET_FIX, (value) => {
  const isPrivate = (address: ipaddr.IPv4): boolean => address.range() === "private";
  if (!isCidr(value) || !isPrivate(ipaddr.IPv4.broadcastAddressFromCIDR(value))) return undefined;
  const first = ipaddr.IPv4.networkAddressFromCIDR(value);
  return isPrivate(first) && value.startsWith(`${first.toString()}/`) ? value : undefined;
});

const ADDRESS_FIX = "Use a public IPv4 address or range, such as 203.0.113.7 or 203.0.113.0/24.";
export const publicAddress = scalar(ADDRESS_FIX, (value) => {
  const cidr = value.includes("/") ? value : `${value}/32`;
  if (!isCidr(cidr)) return undefined;
  return ["private", "loopback", "linkLocal"].includes(ipaddr.IPv4.parseCIDR(cidr)[0].range()) ? undefined : value;
});

function sizeInStepsOf(stepMebibytes: number, fix: string): Field<string> {
  return scalar(fix, (value) => {
    const amount = mebibytes(value);
    const isValid = amount % stepMebibytes === 0 && amount > 0 && amount <= mebibytes("16Ti");
    return isValid ? formatMebibytes(amount) : undefined;
  });
}
export const volumeSize = sizeInStepsOf(1024, "Use whole gibibytes from 1Gi to 16Ti, with the unit Gi or Ti.");
export const bytes = sizeInStepsOf(1, "Use whole mebibytes up to 16Ti, with the unit Mi or Gi, such as 128Mi.");

export const cpu: Field<string> = scalar("Use up to 999 cores (0.5), or thousandths of one (500m).", (value) => {
  const amount = millicores(value);
  return amount > 0 && amount < 1_000_000 ? formatMillicores(amount) : undefined;
});

/** Parses `false` as unset. Writing `false` is how a user confirms that a protected stack may lose a setting. */
export function orFalse<T>(schema: Field<T>): Field<T> {
  const isFalse = (value: unknown): boolean =>
    value === false || (typeof value === "string" && /^\s*false\s*$/i.test(value));
  return z.preprocess((value) => (isFalse(value) ? undefined : value), schema);
}

/** Reads `true` as the block with its defaults, and `false` as no block. */
export function blockOrSwitch<T>(block: Field<T>): z.ZodOptional<Field<T | undefined>> {
  function expand(value: unknown): unknown {
    const isOn = flag.safeParse(value).data;
    if (isOn === undefined) return value;
    return isOn ? {} : undefined;
  }
  return z.preprocess(expand, block.optional()).optional();
}
