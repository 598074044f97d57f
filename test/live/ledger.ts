// The ledger is a run's record on disk of what it has created. It outlives a killed process, and holds no secret.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { z } from "zod";

const RUN_NAME = /^live-test-[0-9a-f]{12}$/;
const FILE = "ledger.jsonl";
const SOCKET = "alive";
/** macOS allows 103 bytes, and Node.js cuts a longer path short without an error. */
const LONGEST_SOCKET_PATH = 103;

const header = z.object({
  /** The stack, the cluster and the subdomain all have this random name. */
  name: z.string().regex(RUN_NAME),
  /** This hash tells the team and its API from every other. */
  account: z.string(),
  domain: z.string().optional(),
});
const resource = z.object({
  kind: z.enum([
    "cluster",
    "Droplet",
    "load balancer",
    "volume",
    "snapshot",
    "certificate",
    "DNS record",
    "uptime check",
    "tag",
  ]),
  id: z.string().min(1),
});
/** A later clean-up needs these facts, and could not learn them from the API any more. */
const fact = z.object({
  topic: z.enum([
    // The value is the id of a load balancer or a volume that the account had before the run.
    "older",
    // The value is the id of a recorded volume that another cluster has tagged since.
    "taken",
    // The value is the `created_at` of one of the run's clusters.
    "cluster created",
    // The value is the id of a cluster that was deleted without its load balancers.
    "deleted alone",
    // The value is a sentence on what may still be billed. Only a person can dismiss it.
    "doubt",
  ]),
  value: z.string(),
});

type Fact = z.infer<typeof fact>;
export type Header = z.infer<typeof header>;
export type Resource = z.infer<typeof resource>;
export type Kind = Resource["kind"];

export const newRunName = (): string => `live-test-${randomBytes(6).toString("hex")}`;
export const describeResource = ({ kind, id }: Resource): string => `${kind} ${id}`;

export class Ledger {
  private server?: net.Server;

  private constructor(
    readonly folder: string,
    readonly header: Header,
    readonly resources: Resource[],
    private readonly facts: Fact[] = [],
  ) {}

  /** The name is on disk before anything is created under it, so a later run can find what this one never saw. */
  static async create(stateFolder: string, details: Header): Promise<Ledger> {
    const ledger = new Ledger(path.join(stateFolder, details.name), details, []);
    const [socket, file] = [SOCKET, FILE].map((name) => path.join(ledger.folder, name));
    if (Buffer.byteLength(socket) > LONGEST_SOCKET_PATH) {
      throw new Error(`The path ${stateFolder} is too long for a socket. Set XDG_STATE_HOME to a shorter one.`);
    }
    fs.mkdirSync(ledger.folder, { recursive: true, mode: 0o700 });
    // The kernel closes this socket however the process ends. A process id could be reused after a restart.
    ledger.server = net.createServer((connection) => connection.destroy()).unref();
    await once(ledger.server.listen(socket), "listening");
    fs.writeFileSync(`${file}.new`, JSON.stringify(details), { flush: true });
    fs.renameSync(`${file}.new`, file);
    return ledger;
  }

  static read(folder: string): Ledger {
    const [first, ...rest] = fs.readFileSync(path.join(folder, FILE), "utf8").split("\n").map(parseLine);
    const details = header.safeParse(first).data;
    if (details?.name !== path.basename(folder)) {
      throw new Error(
        `The ledger in ${folder} is damaged. Delete what has that folder's name by hand, and the folder.`,
      );
    }
    const resources = rest.flatMap((line) => resource.safeParse(line).data ?? []);
    const facts = rest.flatMap((line) => fact.safeParse(line).data ?? []);
    return new Ledger(folder, details, resources, facts);
  }

  get hostname(): string | undefined {
    return this.header.domain && `${this.header.name}.${this.header.domain}`;
  }

  idsOf(kind: Kind): string[] {
    return this.resources.filter((one) => one.kind === kind).map(({ id }) => id);
  }

  record(kind: Kind, id: string): void {
    if (this.idsOf(kind).includes(id)) return;
    this.resources.push({ kind, id });
    this.append({ kind, id });
  }

  recall(topic: Fact["topic"]): string[] {
    return this.facts.filter((one) => one.topic === topic).map(({ value }) => value);
  }

  remember(topic: Fact["topic"], value: string): void {
    if (this.recall(topic).includes(value)) return;
    this.facts.push({ topic, value });
    this.append({ topic, value });
  }

  private append(line: Resource | Fact): void {
    // The line break comes first, so that a line which a crash has cut short cannot spoil the next one.
    fs.appendFileSync(path.join(this.folder, FILE), `\n${JSON.stringify(line)}`, { flush: true });
  }

  /** Later runs may take over from here. The folder stays unless every resource is known to be gone. */
  close({ isClean }: { isClean: boolean }): void {
    this.server?.close();
    if (isClean) fs.rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

export function listRunFolders(stateFolder: string): string[] {
  const names = fs.existsSync(stateFolder) ? fs.readdirSync(stateFolder).filter((name) => RUN_NAME.test(name)) : [];
  return names.map((name) => path.join(stateFolder, name)).filter((folder) => fs.existsSync(path.join(folder, FILE)));
}

export function isRunning(folder: string): Promise<boolean> {
  return new Promise((resolve) => {
    const connection = net.connect(path.join(folder, SOCKET), () => {
      connection.destroy();
      resolve(true);
    });
    connection.on("error", ({ code = "" }: NodeJS.ErrnoException) =>
      resolve(!["ECONNREFUSED", "ENOENT", "ENOTSOCK"].includes(code)),
    );
  });
}
