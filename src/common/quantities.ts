// Parses and formats Kubernetes quantities. The API server rewrites 1024Mi as 1Gi and 0.5 as 500m, so Pulumi would show
// a diff for a quantity that is not in that canonical form.

/** DigitalOcean's CSI driver accepts 16Ti, but its Kubernetes documentation gives this size as the maximum. */
export const LARGEST_DOCUMENTED_VOLUME = "10000Gi";

const MEBIBYTES: Readonly<Record<string, number>> = { t: 1024 ** 2, g: 1024, m: 1 };

/** Returns NaN unless the unit is Mi, Gi or Ti, because G, GB and a bare number are ambiguous. */
export function mebibytes(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([mgt])ib?$/.exec(text.toLowerCase()) ?? [];
  return Number(amount) * MEBIBYTES[unit];
}

export const largestSize = (sizes: readonly string[]): string =>
  sizes.reduce((a, b) => (mebibytes(b) > mebibytes(a) ? b : a));

export function formatMebibytes(amount: number): string {
  const [unit, size] = Object.entries(MEBIBYTES).find(([, size]) => amount % size === 0) ?? ["m", 1];
  return `${amount / size}${unit.toUpperCase()}i`;
}

export function millicores(text: string): number {
  const [, cores, thousandths] = /^(?:(\d*\.\d{1,3}|\d+)|(\d+) *m)$/.exec(text) ?? [];
  return cores ? Math.round(Number(cores) * 1000) : Number(thousandths);
}

export const formatMillicores = (amount: number): string =>
  amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;

/** Converts a duration such as "1h30m" to seconds. */
export function seconds(duration: string): number {
  const [, hours = 0, minutes = 0, rest = 0] = /^(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/.exec(duration) ?? [];
  return Number(hours) * 3600 + Number(minutes) * 60 + Number(rest);
}

const DECIMAL_UNITS = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].map((unit, index) => ({
  unit,
  size: 1000 ** (index - 3),
}));
const BINARY_UNITS = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((unit, index) => ({ unit, size: 1024 ** (index + 1) }));

/** Converts a Kubernetes quantity in any unit to a number of cores or bytes. Returns NaN if it is not a quantity. */
export function amountOf(quantity: string): number {
  const [, number, suffix] = /^(\d*\.?\d+(?:e-?\d+)?) *([a-zA-Z]*)$/.exec(quantity) ?? [];
  const binary = BINARY_UNITS.find(({ unit }) => unit.toLowerCase() === suffix?.toLowerCase().replace(/ib$/, "i"));
  return Number(number) * Number((binary ?? DECIMAL_UNITS.find(({ unit }) => unit === suffix))?.size);
}

/** Returns a quantity in the form that the API server stores, such as 500m for 0.5, or undefined if it is invalid. */
export function canonicalQuantity(quantity: string): string | undefined {
  const amount = amountOf(quantity);
  const units = [...DECIMAL_UNITS, ...(/i/i.test(quantity) ? BINARY_UNITS : [])];
  const inUnits = units.map(({ unit, size }) => ({ unit, count: Number((amount / size).toPrecision(15)) }));
  const largest = inUnits.findLast(({ count }) => Number.isSafeInteger(count));
  return amount === 0 ? "0" : largest && `${largest.count}${largest.unit}`;
}
