// This fake is a DigitalOcean account on loopback, for the live test's clean-up. It is hard on a client wherever the real
// API can be: lists come in pages, deletions take time, and a cluster takes its tag with it.
import { randomUUID } from "node:crypto";
import { serve } from "./server";

export const TOKEN = "a-token-with-no-known-prefix";
export const EMAIL = "owner@example.com";
const RECORDS = "domains/example.com/records";
const CLUSTERS = "kubernetes/clusters";
const FIELDS = {
  [CLUSTERS]: "kubernetes_clusters",
  droplets: "droplets",
  load_balancers: "load_balancers",
  volumes: "volumes",
  snapshots: "snapshots",
  certificates: "certificates",
  [RECORDS]: "domain_records",
  "uptime/checks": "checks",
  tags: "tags",
} as const;
export type Collection = keyof typeof FIELDS;
const PAGE_SIZE = 2;
/** A deleted cluster stays for this many listings, and its Droplet for as many again. */
const LISTINGS_UNTIL_GONE = 2;

interface Item {
  collection: Collection;
  id: string;
  fields: { name: string; tags?: string[]; [field: string]: unknown };
  /** The API does not show whose load balancer it is, nor which certificate's id it holds on to. */
  clusterId?: string;
  certificateId?: string;
}
type Answer = [number, unknown];
const refusal = (status: number, message: string): Answer => [status, { message }];

export class FakeAccount {
  items: Item[] = [];
  team = "first-team";
  /** This hook sees each call first, such as "GET volumes", and may answer in the account's place. */
  intercept: (call: string) => Answer | void = () => undefined;
  private timers: { listings: number; run: () => void }[] = [];
  private nextNumber = 1;

  add(collection: Collection, fields: Item["fields"], hidden: Partial<Item> = {}): string {
    const isNumbered = collection === "droplets" || collection === RECORDS;
    const id = collection === "tags" ? fields.name : isNumbered ? String(this.nextNumber++) : randomUUID();
    const shown = collection === "tags" ? fields : { ...fields, id: isNumbered ? Number(id) : id };
    this.items.push({ collection, id, fields: shown, ...hidden });
    return id;
  }

  /** Adds all that a stack of this name has after a backup and a restore. */
  deploy(name: string) {
    const clusterId = this.add(CLUSTERS, { name, status: { state: "running" } });
    const tags = [this.add("tags", { name: `k8s:${clusterId}` })];
    this.add("droplets", { name: "default-1", status: "active", tags }, { clusterId });
    const [volumeId, restoredId] = [1, 2].map(() => this.add("volumes", { name: `pvc-${randomUUID()}`, tags }));
    this.add("snapshots", { name: `snapshot-${randomUUID()}`, resource_id: volumeId, tags });
    this.add("tags", { name: `doks-nginx:doks-nginx-live-test:${name}:0123456789ab:0:ext4:${volumeId}` });
    this.add("tags", { name: `doks-nginx:${restoredId}:restored-from:${volumeId}` });
    const certificateId = this.add("certificates", { name: "site", dns_names: [`${name}.example.com`] });
    this.add("load_balancers", { name: "a1b2", status: "active" }, { clusterId, certificateId });
    for (const record of [name, `_acme-challenge.${name}`]) this.add(RECORDS, { name: record });
    this.add("uptime/checks", { name: `${name}/web`, target: `https://${name}.example.com` });
    return { clusterId, volumeId, tags };
  }

  list = () => this.items.map(({ collection, id }) => `${collection}/${id}`);
  remove = (isGone: (item: Item) => boolean) => void (this.items = this.items.filter((item) => !isGone(item)));
  private of = (collection: Collection) => this.items.filter((item) => item.collection === collection);

  listen() {
    return serve(({ method, url, authorization }) => {
      if (authorization !== `Bearer ${TOKEN}`) return refusal(401, "Unable to authenticate you");
      const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
      const path = pathname.replace("/v2/", "");
      const page = Number(searchParams.get("page") ?? 1);
      return this.intercept(`${method} ${path}`) ?? (method === "GET" ? this.get(path, page) : this.delete(path));
    });
  }

  private get(path: string, page: number): Answer {
    if (path === "account") return [200, { account: { uuid: "user", email: EMAIL, team: { uuid: this.team } } }];
    if (path === "sizes") return [200, { sizes: [{ slug: "s-1vcpu-2gb", price_monthly: 12, regions: ["nyc3"] }] }];
    const cluster = this.of(CLUSTERS).find(({ id }) => path === `${CLUSTERS}/${id}/destroy_with_associated_resources`);
    if (cluster) {
      const of = (collection: Collection) =>
        this.associatedWith(cluster.id).flatMap((item) => (item.collection === collection ? { id: item.id } : []));
      return [200, { load_balancers: of("load_balancers"), volumes: of("volumes"), volume_snapshots: of("snapshots") }];
    }
    if (!(path in FIELDS)) return refusal(404, "The resource you requested could not be found.");
    if (path === CLUSTERS && page === 1) for (const timer of this.timers) if (--timer.listings === 0) timer.run();
    const all = this.of(path as Collection).map(({ fields }) => fields);
    const links = all.length > page * PAGE_SIZE ? { pages: { next: `?page=${page + 1}` } } : {};
    return [200, { [FIELDS[path as Collection]]: all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), links }];
  }

  private delete(path: string): Answer {
    const own = path.replace("/destroy_with_associated_resources/dangerous", "");
    const item = this.items.find(({ collection, id }) => own === `${collection}/${id}`);
    if (!item) return refusal(404, "The resource you requested could not be found.");
    const isAttached = this.of("droplets").some(({ clusterId }) => item.fields.tags?.includes(`k8s:${clusterId}`));
    if (item.collection === "volumes" && isAttached) return refusal(409, "The volume is attached.");
    if (this.items.some(({ certificateId }) => certificateId === item.id)) return refusal(403, "It is in use.");
    if (item.collection === CLUSTERS) this.deleteCluster(item, own !== path);
    else this.remove((other) => other === item);
    return [204, undefined];
  }

  private associatedWith(clusterId: string): Item[] {
    const isAssociated = (item: Item) => item.clusterId === clusterId || item.fields.tags?.includes(`k8s:${clusterId}`);
    return this.items.filter((item) => item.collection !== "droplets" && isAssociated(item));
  }

  private deleteCluster(cluster: Item, withAssociated: boolean): void {
    cluster.fields.status = { state: "deleting" };
    const tag = `k8s:${cluster.id}`;
    const finish = () => {
      const gone = [cluster, ...(withAssociated ? this.associatedWith(cluster.id) : [])];
      this.remove((item) => gone.includes(item) || item.id === tag);
      for (const { fields } of this.items) fields.tags &&= fields.tags.filter((other) => other !== tag);
    };
    const removeNodes = () => this.remove((item) => item.collection === "droplets" && item.clusterId === cluster.id);
    this.timers.push(
      { listings: LISTINGS_UNTIL_GONE, run: finish },
      { listings: 2 * LISTINGS_UNTIL_GONE, run: removeNodes },
    );
  }
}
