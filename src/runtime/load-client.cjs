// The Kubernetes client is an ES module. In a TypeScript file, Pulumi's compiler would turn this import into a require.
module.exports = () => import("@kubernetes/client-node");
