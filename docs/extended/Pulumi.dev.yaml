config:
  doks-nginx:protect: false
  doks-nginx:cluster:
    destroyAllAssociatedResources: true
    nodePool: { size: s-1vcpu-2gb, nodeCount: 1 }
  doks-nginx:web:
    replicas: 2
    storageClass: do-block-storage
    loadBalancer: true
    proxy: [{ path: /api/, to: "http://api:8080" }]
    nginx: |
      location ^~ /staff/ {
        auth_basic "Staff";
        auth_basic_user_file /etc/staff/htpasswd;
      }
      location = /nginx-status {
        stub_status;
        allow 127.0.0.1;
        deny all;
      }
