// The interface between the stack and an optional feature. src/features/index.ts lists the features.
import type { Provider } from "@pulumi/kubernetes/provider";
import type * as pulumi from "@pulumi/pulumi";
import type { Command } from "commander";
import type { DigitalOceanApi } from "../clients/digitalocean/client";
import type { Connection, StatefulSetClient } from "../clients/kubernetes/stateful-set";
import type { Finding } from "../common/findings";
import type { Metadata, PodPatch } from "../core/args";
import type { Web } from "../core/web";
import type { ProgramOutputs } from "../outputs";
import type { Config } from "./config";
import type { FeatureKeys } from "./config/parse";
import type { Settings } from "./config/schema";
import type { Description, PreviewFacts, StatusChecks } from "./descriptions";
import type { Row } from "./guards/rows/row";
import type { Health } from "./health/read";
import type { Stack } from "./open";
import type { Deployed } from "./state/deployed";
import type { Resources } from "./state/resources";
import type { TargetCluster } from "./state/target-cluster";

/**
 * An optional feature, such as backups. `Own` is the type of the settings, including the feature's own config keys.
 *
 * By convention, a feature reads its deployed settings from `Resources` in one function. The guards and `status` call
 * it with the Pulumi state, and the pull request report calls it with the resources before and after a preview.
 */
export interface Feature<Own extends Settings = Settings> extends FeatureKeys<Own> {
  /** A row says what changing one of the feature's config keys does to a deployed stack. The docs list these too. */
  readonly rows: Readonly<Record<string, Row>>;
  /** Refuses a config edit that would harm a protected stack. It compares the config with the Pulumi state only. */
  protect?(config: Config<Own>, deployed: Resources): Iterable<Finding>;
  /** Checks the edit against the cloud, and returns what the feature is to create. */
  plan?(context: PlanContext<Own>): FeaturePlan | Promise<FeaturePlan>;
  /** Returns the feature's monthly cost in US dollars. */
  cost?(settings: Own): number;
  /** Checks the live site for the pull request report and `drift`. The fields of `found` are passed to `describe`. */
  inspect?(stack: Stack<Own>, preview: PreviewFacts, health?: Health): Promise<{ problems: Finding[]; found?: object }>;
  /** Says in the pull request report what a preview does to the feature. */
  describe?(preview: PreviewFacts): Description;
  /** Returns the feature's checks for `status`. `health` is undefined if the site is not deployed. */
  status?(stack: Stack<Own>, health?: Promise<Health>): StatusChecks;
  commands?(commandLine: CommandLine<Own>): void;
}

export interface PlanContext<Own extends Settings = Settings> {
  readonly config: Config<Own>;
  readonly deployed: Deployed;
  /** The deployed stack without the cluster, pools or StatefulSet that this run rebuilds. */
  readonly surviving: Deployed;
  /** The stack counts as protected if `protect` is on either before or after this run. */
  readonly isProtected: boolean;
  /** The running cluster, or undefined if this run creates the cluster. */
  readonly target?: TargetCluster;
  readonly cloud: DigitalOceanApi;
}

export interface FeaturePlan {
  readonly findings?: readonly Finding[];
  readonly pod?: PodPlan;
  /** Declares the resources that come after the StatefulSet. `address` is set if an earlier feature returned one. */
  create?(context: CreateContext & { readonly web: Web; readonly address?: PublicAddress }): Created;
}

export interface PodPlan {
  /** Plain data that changes whenever the feature's pod patch does. The guards use it to predict a rollout. */
  readonly fingerprint?: unknown;
  /** The names, mount paths and ports that the feature uses in the pod, and that a user's pod template may not take. */
  readonly reserved?: Reserved;
  /** Checks the feature's settings against what web.podTemplate, web.volumes and `extend` add. */
  checkAdditions?(extension: Extension): Iterable<Finding>;
  /** Tests the new settings in a running pod, before a rollout stops any pod. */
  checkRollout?(rollout: PlannedRollout): Promise<Finding[]>;
  /** Declares the resources that the pods need, and returns the patch that refers to them. */
  create(context: CreateContext): Created & { readonly patch: PodPatch };
}

export interface Reserved {
  readonly containers: readonly string[];
  readonly variables: readonly string[];
  readonly volumes: readonly string[];
  readonly folders: readonly string[];
  readonly ports: readonly (string | number)[];
}

export interface PlannedRollout {
  readonly statefulSet: StatefulSetClient;
  readonly health: Health;
  readonly additions: PodPatch;
  /** True if the rollout changes neither the image nor what web.podTemplate, web.volumes and `extend` add. */
  readonly isSamePod: boolean;
}

export interface CreateContext {
  readonly provider: Provider;
  readonly metadata: Metadata;
  readonly connection: Connection;
  readonly additions: PodPatch;
  /** The certificate that the project's `extend` function has returned for the load balancer. */
  readonly certificateName?: pulumi.Input<string>;
}

export type Extension = Pick<CreateContext, "additions" | "certificateName">;

export interface Created {
  readonly resources: pulumi.CustomResource[];
  readonly outputs?: Partial<ProgramOutputs>;
  readonly address?: PublicAddress;
  /**
   * Starts the work that no Pulumi resource can do. `up` fails if any of the promises rejects. The site is checked
   * once all the steps have ended, unless a step calls `checkSite` sooner.
   */
  steps?(web: Web, checkSite: () => Promise<void>): Promise<void>[];
}

/** The address at which visitors reach the site, and the resources behind it. */
export interface PublicAddress {
  readonly url: pulumi.Output<string>;
  readonly hostname?: string;
  readonly resources: pulumi.CustomResource[];
}

export interface CommandLine<Own extends Settings = Settings> {
  /** Adds a command whose first argument is the stack's name. */
  readonly command: (name: string, description: string) => Command;
  readonly open: (stack: string, yes?: boolean) => Promise<Stack<Own>>;
}

export const YES = ["-y, --yes", "go ahead without asking"] as const;
