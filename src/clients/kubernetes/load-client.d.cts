declare function loadClient(): Promise<
  typeof import("@kubernetes/client-node", { with: { "resolution-mode": "import" } }) &
    typeof import("@kubernetes/client-node/dist/serializer.js", { with: { "resolution-mode": "import" } })
>;
export = loadClient;
