import * as pulumi from "@pulumi/pulumi";
import execa from "execa";
import { readStack } from "../src/outputs";
import { Account } from "./mocks/account";
import { deploy, valueOf } from "./mocks/deploy";

test("readStack gives every output, and keeps the kubeconfig secret", async () => {
  const contract = (await deploy({ config: { web: { loadBalancer: { hostname: "www.example.com" } } } })).outputs;
  await pulumi.runtime.setMocks(new Account(contract));
  const site = readStack("acme/doks-nginx/prod");
  expect(await valueOf({ ...site })).toEqual(contract);
  expect(await Promise.all([site.kubeconfig, site.clusterId].map(pulumi.isSecret))).toEqual([true, false]);
});

test("a stack can be read twice, as from two modules", async () => {
  const account = new Account({ region: "nyc3" });
  const declared = jest.spyOn(account, "newResource");
  await pulumi.runtime.setMocks(account);
  expect(await valueOf([readStack("a/b/twice").region, readStack("a/b/twice").region])).toEqual(["nyc3", "nyc3"]);
  expect(declared.mock.calls.map(([{ name, id }]) => [name, id])).toEqual([
    ["a/b/twice", "a/b/twice"],
    ["a/b/twice (2)", "a/b/twice"],
  ]);
});

test("an output that is missing troubles only a program that needs it", async () => {
  await pulumi.runtime.setMocks(new Account({ region: "nyc3" }));
  const { region, url } = readStack("acme/doks-nginx/prod");
  expect(await valueOf([region, url])).toEqual(["nyc3", undefined]);
});

test("importing it loads neither provider SDK", async () => {
  const script = 'require("./src/outputs.ts"); console.log(Object.keys(require.cache).join().replaceAll("\\\\", "/"))';
  const { stdout } = await execa(process.execPath, ["--require", "tsx/cjs", "-e", script]);
  expect(stdout).toContain("@pulumi/pulumi");
  expect(stdout).not.toMatch(/@pulumi\/(kubernetes|digitalocean)/);
});
