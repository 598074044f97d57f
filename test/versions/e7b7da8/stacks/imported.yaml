config:
  doks-nginx:cluster:
    importId: 11111111-1111-4111-8111-111111111111
    name: theirs
    nodePool: { autoScale: true, minNodes: 1, maxNodes: 3 }
    amdGpuDraDriver: { enabled: false }
    nvidiaGpuDevicePlugin: { enabled: false }
  doks-nginx:web:
    content: { image: "registry.example.com/site:1", path: /srv/site }
    loadBalancer: { hostname: www.example.org, certificateName: mine }
