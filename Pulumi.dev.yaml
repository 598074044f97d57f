# The cheapest stack that works. It gives up each safeguard by name, so that `pulumi destroy` leaves nothing billed.
config:
  doks-nginx:protect: false
  doks-nginx:cluster:
    region: nyc3
    destroyAllAssociatedResources: true
    nodePool:
      size: s-1vcpu-2gb
      nodeCount: 1
  doks-nginx:web:
    keepVolumes: false
    storageClass: do-block-storage
