// Tests the sum of a pod's requests, which decides whether the pod fits on a node.
import { requestsIn } from "../../../src/stack/config/pod-requests";

const container = (mebibytes: number, more = {}) => ({
  name: `uses-${mebibytes}`,
  resources: { requests: { memory: `${mebibytes}Mi` } },
  ...more,
});
const sidecar = container(20, { restartPolicy: "Always" });

test.each([
  ["a sidecar adds to the containers", [sidecar], 30],
  ["init containers run one at a time", [container(100), container(50)], 100],
  ["a sidecar adds to a later init container", [sidecar, container(100)], 120],
  ["a sidecar does not add to an earlier init container", [container(100), sidecar], 100],
])("%s", (_, initContainers, mebibytes) => {
  expect(requestsIn({ initContainers, containers: [container(10)] })).toEqual({ millicores: 0, mebibytes });
});
