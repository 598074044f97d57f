// The program's ways out, beside Pulumi's providers.
import * as pulumi from "@pulumi/pulumi";
import type { Account, DigitalOceanApi } from "./digitalocean/api";
import { digitalOceanClient } from "./digitalocean/client";
import { ApiError, NOT_FOUND } from "./errors";
import type { KubernetesApi } from "./kubernetes/api";
import { kubernetesClient } from "./kubernetes/client";
import type { Credentials } from "./kubernetes/credentials";
import type { StackIdentity } from "./pulumi/identity";
import { exportOwnStack, identifyOwnStack } from "./pulumi/own-stack";
import { EMPTY_STATE, type State } from "./pulumi/state";

export interface Clients {
  exportOwnStack(): Promise<State>;
  identifyOwnStack(): Promise<StackIdentity>;
  digitalOcean(account: Account): DigitalOceanApi;
  kubernetes(credentials: Credentials): KubernetesApi;
}

const REAL: Clients = {
  exportOwnStack,
  identifyOwnStack,
  digitalOcean: digitalOceanClient,
  kubernetes: kubernetesClient,
};

const notFound = (): Promise<never> => Promise.reject(new ApiError(NOT_FOUND, "not found"));
const none = (): Promise<never[]> => Promise.resolve([]);

const EMPTY: Clients = {
  exportOwnStack: () => Promise.resolve(EMPTY_STATE),
  identifyOwnStack: () => Promise.resolve({ backend: "", organization: "", project: "", stack: "" }),
  digitalOcean: () => ({ call: notFound, list: none }),
  kubernetes: () => ({
    objects: () => ({ read: notFound, list: none, create: notFound, patch: notFound, delete: notFound }),
    evict: notFound,
    log: notFound,
    exec: notFound,
  }),
};

/** A project's tests may run the program on Pulumi's runtime mocks, which have no state, account or cluster behind them. */
export const clients = (): Clients => (pulumi.runtime.hasEngine() ? REAL : EMPTY);
