name: doks-nginx
description: nginx as a StatefulSet on DigitalOcean Kubernetes
runtime:
  name: nodejs
  options:
    tsconfig: .config/tsconfig.pulumi.json
# Without this, Pulumi would run the compiled copy that package.json exports.
main: index.ts
config:
  # A resource that loses its provider must fail, not land on the cluster that kubectl points at.
  pulumi:disable-default-providers:
    value: [kubernetes]
