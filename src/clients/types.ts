import type { Clock } from "./clock";
import type { Account, DigitalOceanApi } from "./digitalocean/api";
import type { KubernetesApi } from "./kubernetes/api";
import type { Credentials } from "./kubernetes/credentials";
import type { StackIdentity } from "./pulumi/identity";
import type { State } from "./pulumi/state";

export interface Clients {
  exportOwnStack(): Promise<State>;
  identifyOwnStack(): Promise<StackIdentity>;
  readonly clock: Clock;
  digitalOcean(account: Account): DigitalOceanApi;
  kubernetes(credentials: Credentials): KubernetesApi;
}
