// What may import what, type imports included. docs/architecture.md has the picture.

/** Each of these may import itself and those after it. */
const LAYERS = [
  ...["cli", "status", "releases/commands", "resize", "report", "guards", "cost"],
  // The backups' commands read the pods' health, and the rest of health/ reads the backups.
  ...["health/(?!read|diagnose)[^/]+", "backups", "health/(read|diagnose)"],
  ...["deployed", "edge", "web", "cluster", "config", "releases/(?!commands)[^/]+", "nginx", "clients", "common"],
];

const upwards = LAYERS.slice(1).map((layer, index) => ({
  name: `${layer}-imports-only-downwards`,
  severity: "error",
  from: { path: `^src/${layer}[/.]` },
  to: { path: `^src/(${LAYERS.slice(0, index + 1).join("|")})[/.]|^index\\.ts$` },
}));

module.exports = {
  forbidden: [
    { name: "no-circles", severity: "error", from: {}, to: { circular: true } },
    ...upwards,
    {
      name: "the-program-has-no-commands",
      severity: "error",
      from: { pathNot: "^src/cli/" },
      to: { path: "^src/cli/" },
    },
    {
      name: "only-what-the-package-installs",
      severity: "error",
      from: {},
      to: { dependencyTypes: ["npm-dev", "npm-no-pkg", "unknown"], dependencyTypesNot: ["npm-peer"] },
    },
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: "node_modules" } },
};
