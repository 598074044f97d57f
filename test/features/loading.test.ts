// A stack loads only the features that it uses. Jest has its own module cache, so the program runs in a child process.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { mapValues, merge } from "lodash";
import YAML from "yaml";
import { withoutAccount } from "../sandbox/stack-file";

/** Previews the config in its argument on Pulumi's mocks, and prints the path of every module that was loaded. */
const PREVIEW = `
const pulumi = require("@pulumi/pulumi");
const size = { slug: "s-1vcpu-2gb", vcpus: 1, memory: 2048, priceMonthly: 12, available: true, regions: ["nyc3"] };
const mocks = {
  newResource: ({ name, inputs }) => ({ id: name, state: inputs }),
  call: () => ({ validVersions: ["1.36.1-do.0"], sizes: [size] }),
};
(async () => {
  await pulumi.runtime.setMocks(mocks, "doks-nginx", "dev", true);
  pulumi.runtime.setAllConfig(JSON.parse(process.argv[1]));
  await require("./index.ts")();
  await pulumi.runtime.disconnect();
  console.log("\\n" + JSON.stringify(Object.keys(require.cache)));
})();
`;

const RELEASE_CODE = [
  /^src\/features\/site\/releases\b/,
  /^src\/features\/site\/folder\b/,
  /^src\/features\/site\/rules-files\b/,
];
const CODE_OF_OTHER_KEYS = [
  /^src\/stack\/additions\/(check|schema|stack-file)\.ts$/,
  /^src\/features\/site\/nginx\/check\b/,
  /^src\/features\/[^/]+\/resources\.ts$/,
];
const CODE_OF_COMMANDS = [
  /^src\/commands\//,
  /^src\/stack\/open\.ts$/,
  /^src\/features\/site\/commands\b/,
  /^src\/features\/site\/status\b/,
  /^src\/features\/backups\/restore\b/,
  /^src\/features\/[^/]+\/report\.ts$/,
];

const withSlashes = (file: string) => file.replaceAll(path.sep, "/");
const matching = (files: string[], patterns: RegExp[]) =>
  files.filter((file) => patterns.some((pattern) => pattern.test(file)));
const unmatched = (patterns: RegExp[], files: string[]) =>
  patterns.filter((pattern) => !files.some((file) => pattern.test(file)));

async function loadedByDev(web: object = {}): Promise<string[]> {
  const { config } = YAML.parse(withoutAccount(fs.readFileSync("Pulumi.dev.yaml", "utf8")));
  const texts = mapValues(merge(config, { "doks-nginx:web": web }), (value) =>
    typeof value === "string" ? value : JSON.stringify(value),
  );
  const { stdout } = await execa(process.execPath, ["--require", "tsx/cjs", "--eval", PREVIEW, JSON.stringify(texts)]);
  const files: string[] = JSON.parse(stdout.slice(stdout.lastIndexOf("\n")));
  return files.map((file) => withSlashes(path.relative(".", file)));
}

jest.setTimeout(120_000);

test("each pattern here matches a file, so that moving a file cannot make these tests pass", () => {
  const files = fs.readdirSync("src", { recursive: true, encoding: "utf8" }).map((file) => `src/${withSlashes(file)}`);
  expect(unmatched([...RELEASE_CODE, ...CODE_OF_OTHER_KEYS, ...CODE_OF_COMMANDS], files)).toEqual([]);
});

test("a preview of dev loads no release code, no unused feature's resources and no command", async () => {
  const loaded = await loadedByDev();
  expect(loaded).toContain("src/core/web.ts");
  expect(matching(loaded, [...RELEASE_CODE, ...CODE_OF_OTHER_KEYS, ...CODE_OF_COMMANDS])).toEqual([]);
});

test("with a folder as content, it loads the release code, and still no command", async () => {
  const loaded = await loadedByDev({ content: "test/versions/e7b7da8/site" });
  expect(unmatched(RELEASE_CODE, loaded)).toEqual([]);
  expect(matching(loaded, CODE_OF_COMMANDS)).toEqual([]);
});
