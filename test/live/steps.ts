// These are the steps of the live test, in order. They rely only on what the docs promise a user:
// exit codes, outputs, --json and what the site serves.
import { z } from "zod";
import { EVENT, POD, VOLUME_CLAIM } from "../../src/clients/kubernetes/kinds";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { NODE_SIZE, REPLICAS } from "./account";
import type { Kind } from "./ledger";
import { BACKEND_ANSWER, checkNetworkPolicy, PROXY } from "./network-policy";
import { CHECKOUT, Project } from "./project";
import type { LiveStep, Procedure, Run } from "./run";
import { expectEqual, inPod, openSite, visit, within, type Site } from "./site";
import { survey } from "./survey";

const SITE_ROOT = "/usr/share/nginx/html";
const releases = z.array(z.object({ id: z.string(), live: z.boolean() }));
const backups = z.array(z.object({ id: z.string(), kind: z.string(), ready: z.boolean(), uncertain: z.boolean() }));

export function procedureFor(run: Run): Procedure {
  const test = new LiveTest(run);
  const step = (name: string, needs: string | undefined, take: LiveStep["run"]) => ({ name, needs, run: take });
  const withDomain = [
    step("https", "page", () => test.addHttps()),
    step("uptime check", "https", () => test.awaitUptimeCheck()),
    step("no drift", "https", () => test.expectNoChanges()),
  ];
  return {
    steps: [
      step("prepare", undefined, () => test.prepare()),
      step("deploy", "prepare", () => test.deploy()),
      step("page", "deploy", () => test.fetchPage()),
      step("network policy", "page", () => test.tryConnections()),
      step("empty preview", "deploy", () => test.expectNoChanges()),
      step("release", "page", () => test.release()),
      step("rollback", "release", () => test.rollBack()),
      step("grow volumes", "deploy", () => test.growVolumes()),
      step("backup", "deploy", () => test.backUp()),
      step("restore", "backup", () => test.restore()),
      ...(run.options.domain ? withDomain : []),
      step("status", "deploy", () => test.expectWell()),
      step("destroy", "deploy", () => test.destroy()),
    ],
    diagnose: () => test.diagnose(),
  };
}

class LiveTest {
  private readonly project: Project;
  private deployed?: Site;

  constructor(private readonly run: Run) {
    this.project = new Project(run.ledger, run.options, run.report, run.signal);
  }

  async prepare(): Promise<string> {
    const { project } = this;
    project.create();
    const version = (await project.run("pulumi", ["version"], 1)).trim();
    const describe = project.run("git", ["-C", CHECKOUT, "describe", "--always", "--dirty"], 1);
    const commit = (await describe.catch(() => "an unknown commit")).trim();
    await project.pulumi("stack", "init");
    project.write("site/index.html", this.pageOf("first"));
    project.configure({
      protect: false,
      cluster: { name: project.stack, region: this.run.options.region, nodePool: { size: NODE_SIZE, nodeCount: 1 } },
      web: {
        replicas: REPLICAS,
        content: "site",
        loadBalancer: true,
        backups: { schedule: DISTANT_SCHEDULE },
        proxy: [PROXY],
      },
    });
    return `The stack ${project.stack} runs ${commit} on Pulumi ${version}. Its cluster takes several minutes.`;
  }

  async deploy(): Promise<string> {
    await this.project.pulumi("up", "--yes");
    this.deployed = await openSite(this.run, this.project);
    this.run.ledger.record("load balancer", this.site.loadBalancerId);
    // The clean-up finds resources in the same way, so this also shows that it will work on this account.
    await this.expectInAccount(2, { cluster: 1, "load balancer": 1, volume: REPLICAS });
    return `Kubernetes ${this.site.kubernetesVersion} runs ${REPLICAS} pods in ${this.run.options.region}.`;
  }

  async fetchPage(): Promise<string> {
    // A new load balancer needs several health checks before it uses a node.
    await within(this.run, 5, () => this.expectServed("/", this.pageOf("first")));
    return `${this.site.url} serves the folder's page.`;
  }

  async tryConnections(): ReturnType<LiveStep["run"]> {
    const { isSandbox } = this.run.options;
    const { allowed, forbidden } = await checkNetworkPolicy(this.run, this.site, isSandbox);
    await within(this.run, 2, () => this.expectServed(PROXY.path, BACKEND_ANSWER));
    if (isSandbox) return { skipped: "The sandbox enforces no NetworkPolicy, so only allowed connections were tried." };
    return `${allowed} allowed connections were answered, and ${forbidden} forbidden ones were dropped.`;
  }

  async expectNoChanges(): Promise<string> {
    await this.project.pulumi("preview", "--refresh", "--diff", "--expect-no-changes");
    return "A preview with a refresh plans no change.";
  }

  async release(): Promise<string> {
    this.project.write("site/index.html", this.pageOf("second"));
    await this.withNoRestart(() => this.up());
    await this.expectServed("/", this.pageOf("second"));
    return `The release ${await this.expectLive([true, false])} is live, and no pod restarted.`;
  }

  async rollBack(): Promise<string> {
    await this.withNoRestart(() => this.project.command("rollback", "--yes"));
    await this.expectServed("/", this.pageOf("first"));
    return `The release ${await this.expectLive([false, true])} is live again, and no pod restarted.`;
  }

  async growVolumes(): Promise<string> {
    const { kubernetes, namespace } = this.site;
    this.project.configure({ "web.storage": "2Gi" });
    await this.withNoRestart(async () => {
      await this.up();
      // A claim shows its new capacity only once the node has grown the file system.
      await within(this.run, 5, async () => {
        const claims = await kubernetes.objects(VOLUME_CLAIM, namespace).list();
        const capacities = claims.map(({ status }) => status.capacity?.storage);
        expectEqual("The claims' capacities", capacities, Array(REPLICAS).fill("2Gi"));
      });
    });
    return "Each volume grew from 1 to 2 GiB, and no pod restarted.";
  }

  async backUp(): Promise<string> {
    // A snapshot holds only what has reached the disk.
    for (const pod of this.site.pods) {
      await inPod(this.site, pod, `cd ${SITE_ROOT}; echo ${pod} > by-hand.txt; sync by-hand.txt .`);
    }
    await this.project.command("backup");
    await this.expectInAccount(2, { snapshot: REPLICAS });
    await this.expectBackupsListed();
    return "Each volume has a snapshot that is ready.";
  }

  async restore(): Promise<string> {
    const { site } = this;
    const { text: page } = await visit(site, site.url);
    for (const pod of site.pods) await inPod(site, pod, `cd ${SITE_ROOT}; rm by-hand.txt; echo later > later.txt`);
    await this.project.command("restore", "--pod", "0", "--yes");
    for (const [ordinal, pod] of site.pods.entries()) {
      const files = await inPod(site, pod, `cd ${SITE_ROOT}; cat by-hand.txt later.txt 2>/dev/null || true`);
      expectEqual(`The text of the files that were put on ${pod} by hand`, files, ordinal === 0 ? pod : "later");
    }
    await within(this.run, 2, () => this.expectServed("/", page));
    await this.expectInAccount(2, { volume: REPLICAS + 1 });
    return `The pod ${site.pods[0]} has the files of its backup again, and the other pod has kept its own.`;
  }

  async addHttps(): Promise<string> {
    const { ledger, options, account, cloud } = this.run;
    const { hostname, header } = ledger;
    const { text: page } = await visit(this.site, this.site.url);
    const alerts = { emails: [options.email ?? account.email] };
    this.project.configure({ "web.loadBalancer": { hostname }, "web.alerts": alerts });
    await this.up();
    this.deployed = await openSite(this.run, this.project);
    expectEqual("The output url", this.site.url, `https://${hostname}`);
    await within(this.run, 5, async () => {
      await this.expectServed("/", page);
      const { location = "" } = await visit(this.site, `http://${hostname}/`);
      expectEqual("The redirect from HTTP", URL.canParse(location) && new URL(location).origin, this.site.url);
    });
    const record = z.object({ type: z.string(), name: z.string(), data: z.string().nullish() });
    const records = await cloud.api.list(`domains/${header.domain}/records`, "domain_records", record);
    const addresses = records.filter(({ type, name }) => type === "A" && name === header.name).map(({ data }) => data);
    expectEqual("The name's A records", addresses, [this.site.loadBalancerIp]);
    return `${this.site.url} serves the page with a valid certificate, and HTTP redirects to it.`;
  }

  async awaitUptimeCheck(): Promise<string> {
    const { cloud, ledger } = this.run;
    await this.expectInAccount(2, { "uptime check": 1, certificate: 1 });
    const path = `uptime/checks/${ledger.idsOf("uptime check")[0]}`;
    const state = z.object({ regions: z.record(z.string(), z.object({ status: z.string() })) });
    return within(this.run, 10, async () => {
      const { regions } = state.parse((await cloud.api.call("GET", `${path}/state`)).state);
      const up = Object.keys(regions).filter((region) => regions[region].status === "UP");
      if (up.length === 0) throw new Error(`No region of the uptime check sees the site: ${JSON.stringify(regions)}`);
      return `DigitalOcean sees the site up from ${up.join(", ")}.`;
    });
  }

  async expectWell(): Promise<string> {
    const { verdict } = await this.json(z.object({ verdict: z.string() }), "status");
    expectEqual("The verdict of `status`", verdict, "well");
    return "The command `status` finds the site well.";
  }

  async destroy(): Promise<string> {
    // A plain destroy keeps the volumes and the snapshots, so all their ids must be on record before it.
    const before = await within(this.run, 2, () => this.countInAccount());
    await this.project.pulumi("destroy", "--yes", "--skip-preview");
    this.deployed = undefined;
    const gone = { cluster: 0, "load balancer": 0, certificate: 0, "DNS record": 0, "uptime check": 0 };
    await this.expectInAccount(10, { ...gone, volume: before("volume"), snapshot: before("snapshot") });
    if (before("snapshot") > 0) await this.expectBackupsListed();
    return "The cluster and its load balancer are gone. The volumes and the backups stayed, as they should by default.";
  }

  async diagnose(): Promise<void> {
    const { project, run } = this;
    if (run.ledger.idsOf("cluster").length === 0) return;
    await project.run("npm", ["run", "--silent", "status", "--", project.stack], 3).catch(() => undefined);
    if (!this.deployed) return;
    const events = await this.site.kubernetes.objects(EVENT).list();
    const warnings = events.filter(({ type }) => type === "Warning");
    run.report.log("Kubernetes' warnings", warnings.map((one) => `${one.metadata.name}: ${one.message}`).join("\n"));
  }

  private get site(): Site {
    if (!this.deployed) throw new Error("The site is not deployed.");
    return this.deployed;
  }

  private pageOf(release: string): string {
    return `<h1>This is the ${release} release of ${this.project.stack}.</h1>`;
  }

  private up(): Promise<string> {
    return this.project.pulumi("up", "--yes", "--skip-preview");
  }

  private async json<T>(schema: z.ZodType<T>, command: string): Promise<T> {
    return schema.parse(JSON.parse(await this.project.command(command, "--json")));
  }

  /** It asks several times, so that the load balancer is likely to pick each pod. */
  private async expectServed(path: string, expected: string): Promise<void> {
    for (let request = 0; request < 5 * REPLICAS; request++) {
      const { status, text } = await visit(this.site, this.site.url + path);
      expectEqual(`The answer of ${this.site.url}${path}`, [status, text.slice(0, 200)], [200, expected]);
    }
  }

  /** Returns the id of the live release. */
  private async expectLive(newestFirst: boolean[]): Promise<string> {
    const listed = await this.json(releases, "releases");
    const flags = listed.map(({ live }) => live);
    expectEqual("The field `live` of the releases", flags, newestFirst);
    return listed[flags.indexOf(true)].id;
  }

  private async expectBackupsListed(): Promise<void> {
    const listed = await this.json(backups, "backups");
    const ready = listed.filter((one) => one.kind === "backup" && one.ready && !one.uncertain).map(({ id }) => id);
    expectEqual("The stack's ready backups", ready.sort(), this.run.ledger.idsOf("snapshot").sort());
  }

  private async withNoRestart(change: () => Promise<unknown>): Promise<void> {
    const { kubernetes, namespace, pods } = this.site;
    const statuses = z.array(z.object({ restartCount: z.number() }));
    const schema = z.object({
      metadata: z.object({ uid: z.string() }),
      status: z.object({ containerStatuses: statuses }),
    });
    const read = () => Promise.all(pods.map((pod) => kubernetes.objects({ ...POD, schema }, namespace).read(pod)));
    const before = await read();
    await change();
    expectEqual("The pods' ids and restart counts", await read(), before);
  }

  private async countInAccount(): Promise<(kind: Kind) => number> {
    const { present, failures } = await survey(this.run.cloud.api, this.run.ledger);
    if (failures.length > 0) throw new Error(failures.join("\n"));
    return (kind) => present.filter((one) => one.kind === kind).length;
  }

  private expectInAccount(minutes: number, expected: Partial<Record<Kind, number>>): Promise<void> {
    return within(this.run, minutes, async () => {
      const count = await this.countInAccount();
      const actual = Object.fromEntries(Object.keys(expected).map((kind) => [kind, count(kind as Kind)]));
      expectEqual("The number of the run's resources in the account", actual, expected);
    });
  }
}
