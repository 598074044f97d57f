---
# The Service `kubernetes` leads to the relay in endpoint.ts, so that pods also lose the API server during an upgrade.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels: { kubernetes.io/service-name: kubernetes }
addressType: IPv4
endpoints: [{ addresses: [10.244.0.1] }]
ports: [{ name: https, port: 16443 }]
