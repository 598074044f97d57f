# DigitalOcean's four storage classes, and its snapshot class.
apiVersion: v1
kind: List
items:
  - &class
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: { name: do-block-storage, annotations: { storageclass.kubernetes.io/is-default-class: "true" } }
    provisioner: dobs.csi.digitalocean.com
    allowVolumeExpansion: true
  - { <<: *class, metadata: { name: do-block-storage-xfs }, parameters: { fstype: xfs } }
  - { <<: *class, metadata: { name: do-block-storage-retain }, reclaimPolicy: Retain }
  - { <<: *class, metadata: { name: do-block-storage-xfs-retain }, parameters: { fstype: xfs }, reclaimPolicy: Retain }
  - apiVersion: snapshot.storage.k8s.io/v1
    kind: VolumeSnapshotClass
    metadata: { name: do-block-storage, annotations: { snapshot.storage.kubernetes.io/is-default-class: "true" } }
    driver: dobs.csi.digitalocean.com
    deletionPolicy: Delete
---
# The nodes have no CSI driver, so a volume of DigitalOcean's driver becomes the folder named after its id and file system.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: { name: block-storage }
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumes] }
  matchConditions:
    - { name: ours, expression: "has(object.spec.csi) && object.spec.csi.driver == 'dobs.csi.digitalocean.com'" }
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          [
            JSONPatch{op: "add", path: "/spec/local", value: {
              "path": "VOLUMES/" + object.spec.csi.volumeHandle + "/" + object.spec.csi.?fsType.orValue("ext4")
            }},
            JSONPatch{op: "add", path: "/spec/nodeAffinity", value: {"required": {"nodeSelectorTerms": [
              {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}
            ]}}},
            JSONPatch{op: "remove", path: "/spec/csi"}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: { name: block-storage }
spec: { policyName: block-storage }
