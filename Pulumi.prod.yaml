config:
  doks-nginx:protect: true
  doks-nginx:cluster:
    region: nyc3
    ha: true
    autoUpgrade: true
    maintenancePolicy:
      day: sunday
      startTime: "04:00"
    nodePool:
      size: s-2vcpu-4gb
      autoScale: true
      minNodes: 3
      maxNodes: 5
  doks-nginx:web:
    replicas: 3
    storage: 1Gi
    backups: true
