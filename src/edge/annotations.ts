/** DigitalOcean's controller sets a load balancer up from the annotations of its Service that start like this. */
export const ANNOTATION_PREFIX = "service.beta.kubernetes.io/do-loadbalancer-";
