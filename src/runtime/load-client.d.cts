declare function loadClient(): Promise<
  typeof import("@kubernetes/client-node", { with: { "resolution-mode": "import" } })
>;
export = loadClient;
