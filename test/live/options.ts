// This file reads the command line and the environment of `npm run test:live`.
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { z } from "zod";
import { messageOf } from "../../src/common/values";

export const EXIT = { passed: 0, failed: 1, usage: 2, declined: 3, leftBehind: 4, interrupted: 130 };

/** This error ends the script with a message and a chosen exit code. */
export class Stop extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

export const USAGE = `Usage: npm run test:live -- [options]

This command tests doks-nginx on a real DigitalOcean account, and deletes all that it creates.

  --domain NAME    Also test HTTPS and an uptime check, on a random subdomain of a domain that the account hosts.
  --email ADDRESS  Send the uptime alerts to this verified address. The default is the account's own.
  --region SLUG    Create the cluster in this region. The default is nyc3.
  --yes            Go ahead without asking.
  --clean-up       Only delete what earlier runs have left.`;

export interface Options {
  readonly domain?: string;
  readonly email?: string;
  readonly region: string;
  readonly yes: boolean;
  readonly onlyCleanUp: boolean;
  readonly token: string;
  readonly apiUrl: string;
  /** The fake API of a test is on this machine, and can be asked more often. */
  readonly isLocalApi: boolean;
  readonly isSandbox: boolean;
  /** Each run has a folder in this one until all its resources are gone. */
  readonly stateFolder: string;
}

const FLAGS = {
  domain: { type: "string" },
  email: { type: "string" },
  region: { type: "string" },
  yes: { type: "boolean", short: "y" },
  "clean-up": { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

function refuse(message: string): never {
  throw new Stop(EXIT.usage, message);
}

function parseFlags(args: string[]) {
  try {
    return parseArgs({ args, options: FLAGS }).values;
  } catch (failure) {
    refuse(`${messageOf(failure)}\n\n${USAGE}`);
  }
}

export function readOptions(args: string[], env: NodeJS.ProcessEnv): Options {
  const lost = ["domain", "region", "clean-up"].find((flag) => env[`npm_config_${flag.replace("-", "_")}`]);
  if (lost) refuse(`npm has kept --${lost} for itself. Put -- before the options.`);
  const { email, region = "nyc3", yes = false, ...flags } = parseFlags(args);
  if (flags.help) throw new Stop(EXIT.passed, USAGE);

  const domain = flags.domain?.trim().toLowerCase().replace(/\.$/, "");
  if (domain !== undefined && !/^([a-z0-9-]+\.)+[a-z0-9-]+$/.test(domain)) {
    refuse("The option --domain takes a name such as example.com.");
  }
  if (email !== undefined && (!domain || !z.email().safeParse(email).success)) {
    refuse("The option --email takes an address, and needs --domain.");
  }
  if (!/^[a-z]+\d+$/.test(region)) refuse("The option --region takes a slug such as fra1.");
  const token = (env.DIGITALOCEAN_TOKEN || env.DIGITALOCEAN_ACCESS_TOKEN || "").trim();
  if (!token) refuse("There is no DigitalOcean token. Set DIGITALOCEAN_TOKEN.");

  // The sandbox shares the user's home folder, and must leave nothing in it.
  const state = env.SANDBOX || env.XDG_STATE_HOME || path.join(os.homedir(), ".local/state");
  return {
    ...{ domain, email, region, yes, token, ...chooseApi(env) },
    onlyCleanUp: flags["clean-up"] ?? false,
    isSandbox: Boolean(env.SANDBOX),
    stateFolder: path.resolve(state, "doks-nginx"),
  };
}

/** Jest and the sandbox each set a variable that child processes inherit. Under either, the API must be a local fake. */
function chooseApi(env: NodeJS.ProcessEnv): Pick<Options, "apiUrl" | "isLocalApi"> {
  const apiUrl = (env.DIGITALOCEAN_API_URL || "https://api.digitalocean.com").replace(/\/+$/, "");
  if (!URL.canParse(apiUrl)) refuse("DIGITALOCEAN_API_URL is not a URL.");
  const isLocalApi = new URL(apiUrl).hostname === "127.0.0.1";
  const marker = ["JEST_WORKER_ID", "SANDBOX"].find((name) => env[name] || process.env[name]);
  if (marker && !isLocalApi) refuse(`${marker} is set, so DIGITALOCEAN_API_URL must point at a fake on 127.0.0.1.`);
  return { apiUrl, isLocalApi };
}
