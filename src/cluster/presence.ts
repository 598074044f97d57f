// DigitalOcean answers 404 for a cluster that is deleted, and for one that belongs to another team than the token.
import type { DigitalOceanApi } from "../clients/digitalocean/api";
import { readCluster } from "../clients/digitalocean/look-ups";
import { ifFound } from "../clients/errors";

export type Presence = "runs" | "gone" | "gone with its VPC" | "unknown";

/** A VPC outlives its clusters, so one that is missing too points to another team. */
export async function presenceOf(cloud: DigitalOceanApi, id: string, vpcUuid?: string): Promise<Presence> {
  try {
    const found = await ifFound(readCluster(cloud, id));
    if (found) return found.status.state.startsWith("delet") ? "gone" : "runs";
    return vpcUuid && !(await ifFound(cloud.call("GET", `vpcs/${vpcUuid}`))) ? "gone with its VPC" : "gone";
  } catch {
    // The provider's own calls will say what is wrong.
    return "unknown";
  }
}
