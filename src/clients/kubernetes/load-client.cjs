// The Kubernetes client is an ES module. In a TypeScript file, Pulumi's compiler would turn these imports into requires.
module.exports = async () => ({
  ...(await import("@kubernetes/client-node")),
  ...(await import("@kubernetes/client-node/dist/serializer.js")),
});
