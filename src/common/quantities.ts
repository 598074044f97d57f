// Kubernetes rewrites 1024Mi as 1Gi and 0.5 as 500m. Any other spelling than its own would be a diff on every preview.

/** The storage driver takes 16Ti, but the Kubernetes docs of DigitalOcean stop here. */
export const LARGEST_DOCUMENTED_VOLUME = "10000Gi";

const MEBIBYTES: Readonly<Record<string, number>> = { t: 1024 ** 2, g: 1024, m: 1 };

/** NaN unless the unit is Mi, Gi or Ti: people who write G, GB or a bare number mean different things by it. */
export function mebibytes(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([mgt])ib?$/.exec(text.toLowerCase()) ?? [];
  return Number(amount) * MEBIBYTES[unit];
}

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

/** Of a time such as 1h30m. */
export function seconds(duration: string): number {
  const [, hours = 0, minutes = 0, rest = 0] = /^(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/.exec(duration) ?? [];
  return Number(hours) * 3600 + Number(minutes) * 60 + Number(rest);
}
