// The parts of a resize that need no cluster. The scenario `tutorial` runs the command.
import YAML from "yaml";
import { textWithSize } from "../src/cli/resize/stack-file";
import { deploy } from "./mocks/deploy";

describe("the stack file", () => {
  const withPool = (pool: string) => `# Ours.\nconfig:\n  doks-nginx:cluster: # the cluster\n    nodePool:${pool}\n`;

  test.each([["\n      size:   OLD   # for now"], [" { size: OLD, nodeCount: 3 }"], ["\r\n      size: OLD\r"]])(
    "%j changes in its size alone",
    (pool) => {
      for (const old of ["s-1vcpu-2gb", '" S-1vcpu-2GB"']) {
        expect(textWithSize(withPool(pool.replace("OLD", old)), "c-4", true)).toBe(
          withPool(pool.replace("OLD", "c-4")),
        );
      }
    },
  );

  test.each([
    [withPool("\n      nodeCount: 3 # three"), true],
    [withPool(""), true],
    [withPool("\n      size:"), true],
    ["# Ours.\r\nconfig:\r\n  doks-nginx:protect: false\r\n", false],
    ["config:\n", false],
    ["", false],
  ])("%j gets a size, and keeps its comments and line endings", (text, hasClusterBlock) => {
    const edited = textWithSize(text, "c-4", hasClusterBlock)!;
    expect(YAML.parse(edited).config["doks-nginx:cluster"].nodePool.size).toBe("c-4");
    expect(edited.match(/#.*|\r/g) ?? []).toEqual(expect.arrayContaining(text.match(/#.*|\r/g) ?? []));
  });

  test.each([
    ["a size that another pool shares", withPool(" { size: &s c-2 }\n    nodePools: { more: { size: *s } }")],
    ["a pool that another is made from", withPool(" &p { size: c-2 }\n    nodePools: { more: *p }")],
    ["a pool that is made from another", `x: &p { size: c-2, nodeCount: 3 }\n${withPool(" *p")}`],
    ["a block that stands in Pulumi.yaml", "config:\n  doks-nginx:protect: true\n"],
  ])("is left to its owner for %s", (_, text) => expect(textWithSize(text, "c-4", true)).toBeUndefined());
});

describe.each(["dev", "prod"])("an up of %s around a resize", (stack) => {
  const sized = (size: string) => ({ cluster: { nodePool: { size } } });
  const [old, resized] = ["c-2", "c-4"];

  test.each([
    ["the new file before the refresh", "c-2", "c-4", [resized], []],
    ["the new file while both pools run", "c-2", "c-4", [old, resized], []],
    ["the old file after a refresh while both run", "c-4", "c-2", [old, resized], []],
    ["the old file afterwards", "c-4", "c-2", [resized], ["pool-resized cluster.nodePool.size"]],
  ])("with %s replaces nothing", async (_, inState, inFile, running, refused) => {
    const after = await deploy({ stack, config: sized(inState) });
    const run = await deploy({
      stack,
      after,
      config: sized(inFile),
      account: { poolSizes: { running, former: [old] } },
    });
    expect([run.refused, run.steps.filter(({ op }) => op === "replace")]).toEqual([refused, []]);
  });

  test("with a refresh that finds the new pool replaces nothing, and is told so", async () => {
    const after = await deploy({ stack, config: sized("c-2") });
    const run = await deploy({
      stack,
      after,
      config: sized("c-2"),
      account: { live: { nodePool: { size: resized } } },
    });
    expect(run.one("KubernetesCluster").ignorechangesList).toContain("nodePool.size");
    expect(run.warned).toEqual(["drift cluster.nodePool.size"]);
  });

  test("with any other size is a rebuild, which points to the command", async () => {
    const after = await deploy({ stack, config: sized("c-4") });
    const run = await deploy({
      stack,
      after,
      config: sized("c-8"),
      account: { poolSizes: { running: [resized], former: [old] } },
    });
    expect(run.error ?? run.warnings).toMatch(/npm run resize.*\[rebuild\]/);
    expect(run.steps.some(({ op }) => op === "replace")).toBe(stack === "dev");
  });
});
