// The program's ways out, beside Pulumi's providers.
import * as pulumi from "@pulumi/pulumi";
import { systemClock } from "./clock";
import { digitalOceanClient } from "./digitalocean/client";
import { kubernetesClient } from "./kubernetes/client";
import { ON_MOCKS } from "./pulumi/mocks";
import { exportOwnStack, identifyOwnStack } from "./pulumi/own-stack";
import { retryingDigitalOcean, retryingKubernetes } from "./retry";
import type { Clients } from "./types";

const REAL: Clients = {
  exportOwnStack,
  identifyOwnStack,
  clock: systemClock,
  digitalOcean: (account) => retryingDigitalOcean(digitalOceanClient(account), systemClock),
  kubernetes: (credentials) => retryingKubernetes(kubernetesClient(credentials), systemClock),
};

export const clients = (): Clients => (pulumi.runtime.hasEngine() ? REAL : ON_MOCKS);
