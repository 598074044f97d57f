// All that the fake DigitalOcean knows. Fields that the API returns have the API's names.
import type { Cluster } from "./cluster-models";

export const API_URL = "http://127.0.0.1:8787";
export const FIRST_TOKEN = "dop_v1_5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c0";
/** Of a team that owns nothing, and may only read. */
export const OTHER_TEAM_TOKEN = "dop_v1_other_team";
/** The public address that a control plane firewall sees the sandbox's commands come from. */
export const CLIENT_ADDRESS = "203.0.113.7";

export interface Volume {
  id: string;
  name: string;
  size_gigabytes: number;
  region: { slug: string };
  created_at: string;
  /** The driver adds `k8s:<id>` for each cluster that has used it. */
  tags: string[];
}

export interface Snapshot {
  id: string;
  name: string;
  /** The volume's id. */
  resource_id: string;
  resource_type: string;
  regions: string[];
  created_at: string;
  min_disk_size: number;
  tags: string[];
}

export interface LoadBalancer {
  id: string;
  name: string;
  ip: string;
  /** Nothing listens there. */
  ipv6: string;
  type: string;
  size_unit: number;
  redirect_http_to_https: boolean;
  forwarding_rules: { entry_port: number; entry_protocol: string; certificate_id?: string }[];
  cluster_id: string;
}

export interface Certificate {
  id: string;
  name: string;
  type: string;
  state: string;
  dns_names: string[];
  not_after: string;
}

export interface DnsRecord {
  id: number;
  domain: string;
  type: string;
  name: string;
  data: string;
  ttl: number;
}

/** An answer that replaces the API's own, for the next `times` calls that contain `match`. */
export interface Fault {
  status: number | "hang";
  times: number;
  match: string;
}

interface World {
  accountToken: string;
  /** More tokens of the same team, each with its scopes. */
  scopedTokens: Record<string, string[]>;
  dropletLimit: number;
  /** The addresses that alerts may go to. */
  verifiedEmails: string[];
  versions: string[];
  /** Cluster tokens, with the time at which each ends. */
  tokens: Map<string, { clusterId: string; expires: number }>;
  cluster?: Cluster;
  volumes: Volume[];
  /** Whether new volumes can fill up. Those are in memory. */
  newVolumes?: "sized" | "ext4";
  snapshots: Snapshot[];
  /** New snapshots fail, or are taken and do not become ready. */
  snapshotTrouble?: "fail" | "slow";
  tags: Set<string>;
  loadBalancers: LoadBalancer[];
  certificates: Certificate[];
  /** How many of the next certificates Let's Encrypt refuses. */
  certificatesToRefuse: number;
  domains: string[];
  records: DnsRecord[];
  calls: string[];
  fault?: Fault;
}

export const world: World = {
  accountToken: FIRST_TOKEN,
  scopedTokens: {},
  dropletLimit: 25,
  verifiedEmails: ["ops@example.com"],
  versions: ["1.36.1-do.0", "1.35.5-do.1", "1.34.8-do.2"],
  tokens: new Map(),
  volumes: [],
  snapshots: [],
  tags: new Set(),
  loadBalancers: [],
  certificates: [],
  certificatesToRefuse: 0,
  domains: ["example.com"],
  records: [],
  calls: [],
};
