# With the two files beside it, which hold the keys that cannot stand beside these, this has every key of the release.
config:
  doks-nginx:protect: true
  doks-nginx:cluster:
    name: every-key
    region: fra1
    version: "1.35"
    ha: true
    autoUpgrade: true
    surgeUpgrade: false
    maintenancePolicy: { day: monday, startTime: "01:00" }
    tags: [team]
    nodePool:
      name: main
      size: s-4vcpu-8gb
      nodeCount: 2
      labels: { tier: front }
      tags: [main]
      taints: [{ key: team, value: web, effect: PreferNoSchedule }]
      gpuPartitionMode: AMD_PARTITION_MODE_SPX_NPS1
    nodePools:
      fixed: { size: s-2vcpu-4gb, nodeCount: 1, gpuPartitionMode: AMD_PARTITION_MODE_DPX_NPS2 }
      elastic:
        autoScale: true
        minNodes: 1
        maxNodes: 4
        labels: { tier: batch }
        tags: [elastic]
        taints: [{ key: batch, value: "yes", effect: NoExecute }]
    clusterAutoscalerConfigurations:
      - { scaleDownUtilizationThreshold: 0.6, scaleDownUnneededTime: 5m, expanders: [priority] }
    vpcUuid: 22222222-2222-4222-8222-222222222222
    workerSubnetUuid: 33333333-3333-4333-8333-333333333333
    clusterSubnet: 10.100.0.0/16
    serviceSubnet: 10.101.0.0/19
    isolatedWorkers: true
    controlPlaneFirewall: { enabled: true, allowedAddresses: [203.0.113.0/24] }
    ssos: [{ enabled: true, required: true, issuerUrl: "https://id.example.com", clientId: web }]
    registryIntegration: true
    routingAgent: { enabled: true }
    corednsAutoscaler: { enabled: true }
    p2pOciRegistryPlugin: { enabled: true }
    rdmaSharedDevicePlugin: { enabled: true }
    amdGpuDevicePlugin: { enabled: true }
    amdGpuDeviceMetricsExporterPlugin: { enabled: true }
    nvidiaGpuDraDriver: { enabled: true }
    destroyAllAssociatedResources: true
    kubeconfigExpireSeconds: 3600
    credentials: node
  doks-nginx:web:
    name: site
    serviceName: pages
    namespace: shop
    replicas: 2
    image: docker.io/library/nginx:1.31.4-alpine-slim
    storage: 2Gi
    storageClass: do-block-storage-xfs-retain
    keepVolumes: true
    timeout: 5m
    resources:
      requests: { cpu: 50m, memory: 64Mi, ephemeral-storage: 128Mi }
      limits: { cpu: 500m, memory: 256Mi, ephemeral-storage: 512Mi }
    labels: { team: web }
    nodeSelector: { tier: front }
    tolerations: [{ key: batch, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60 }]
    content: { folder: test/versions/e7b7da8/site }
    nginx: |
      location / { try_files $uri $uri/ =404; }
    fallback: /index.html
    proxy: [{ path: /api/, to: "http://api.shop:8080" }]
    imagePullSecrets: [ghcr]
    loadBalancer: { hostname: www.example.com, aliases: [example.com], sizeUnit: 2, takeOverFrom: [198.51.100.7] }
    backups: { schedule: "30 2 * * *", keep: 3 }
    alerts: { emails: [ops@example.com], slackChannel: "#ops" }
  doks-nginx:slackWebhookUrl: https://hooks.slack.com/services/T0/B0/example
