// The types of what a project may add to the stack with `extend`. They are a public API, so no field is ever removed.
import type { KubernetesCluster } from "@pulumi/digitalocean";
import type { Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core, networking } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import type { PodTemplate, WithName } from "../../core/args";

export interface Options {
  /** Runs once, before the site is declared. Declare your own resources here, and return what the pods need of them. */
  readonly extend?: (handles: Handles) => Additions | void | Promise<Additions | void>;
}

export interface Handles {
  readonly cluster: KubernetesCluster;
  /** Pass this provider to each of your Kubernetes resources. */
  readonly provider: Provider;
  /** The site's namespace. It enforces the `restricted` Pod Security Standard, and is deleted with all its contents. */
  readonly namespace: Namespace;
}

export interface Additions {
  /** A patch for the pod template, merged after web.podTemplate. The next five fields are shorthands for its parts. */
  readonly podTemplate?: PodTemplate;
  /** Each sidecar gets nginx's security context and a small CPU and memory request, unless it sets its own. */
  readonly sidecars?: readonly WithName<core.v1.Container>[];
  /** Extra environment variables for the nginx container. */
  readonly env?: readonly WithName<core.v1.EnvVar>[];
  readonly volumes?: readonly WithName<core.v1.Volume>[];
  /** Extra volume mounts for the nginx container. `web.nginx` may refer to files in them. */
  readonly mounts?: readonly WithName<core.v1.VolumeMount & { readonly mountPath: string }>[];
  /** Extra annotations for the pods. */
  readonly annotations?: Readonly<Record<string, pulumi.Input<string>>>;
  /** Extra ingress rules for the pods' NetworkPolicy. */
  readonly ingress?: readonly networking.v1.NetworkPolicyIngressRule[];
  /** Extra egress rules for the pods' NetworkPolicy. Adding any rule also allows cluster DNS. */
  readonly egress?: readonly networking.v1.NetworkPolicyEgressRule[];
  /** The name of the load balancer's certificate. The stack file must set `web.loadBalancer.certificateFromExtend`. */
  readonly certificateName?: pulumi.Input<string>;
  /** Your own resources. They are created before the pods start, and `protect` stops `pulumi destroy` deleting them. */
  readonly resources?: readonly pulumi.Resource[];
}
