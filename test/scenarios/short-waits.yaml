# A site's pod waits 6 seconds for DNS caches as it starts, and serves for 5 more as it stops. The sandbox's DNS caches
# nothing and its load balancer follows at once, so the scenarios shorten both. `rollouts` tests the real times.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: { name: short-waits }
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
  variables:
    - { name: first, expression: "object.spec.containers[0]" }
    - { name: inits, expression: "object.spec.?initContainers.orValue([])" }
    # In a restore's trial, `publish` is the pod's container. Otherwise it is the last init container.
    - name: publish
      expression: "variables.first.name == 'nginx' && size(variables.inits) > 0 ? variables.inits[size(variables.inits) - 1] : variables.first"
    - name: path
      expression: "variables.first.name == 'nginx' ? 'initContainers/' + string(size(variables.inits) - 1) : 'containers/0'"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          variables.publish.?env.orValue([]).filter(one, one.name == "LEAST_SECONDS").map(one, JSONPatch{
            op: "replace", value: "0",
            path: "/spec/" + variables.path + "/env/" + string(size(variables.publish.env) - 1) + "/value"
          }) + (has(variables.first.lifecycle) ? [
            JSONPatch{op: "replace", path: "/spec/containers/0/lifecycle/preStop/exec/command/1", value: "2"}
          ] : [])
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: { name: short-waits }
spec: { policyName: short-waits }
