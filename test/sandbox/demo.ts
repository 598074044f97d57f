// `npm start [STACK]`: a stack's whole life, inside the sandbox.
import fs from "node:fs";
import execa from "execa";
import { z } from "zod";
import { deployedIn } from "../../src/edits/state";
import { outputsSchema } from "../../src/outputs";
import { DigitalOceanApi } from "../../src/runtime/digitalocean-api";
import { exportStack } from "../../src/runtime/stack-export";

const LIMIT_MINUTES = 5;
const [stack = "dev"] = process.argv.slice(2);

async function show(program: string, ...args: string[]): Promise<void> {
  console.log(`\n$ ${program} ${args.join(" ")}`);
  await execa(program, args, { stdio: "inherit", timeout: LIMIT_MINUTES * 60_000 });
}
const json = async (program: string, ...args: string[]): Promise<unknown> =>
  JSON.parse((await execa(program, args)).stdout);
const change = (command: string) => show("pulumi", command, "--yes", "--skip-preview", "--suppress-outputs");

async function main(): Promise<void> {
  if (!fs.existsSync(`Pulumi.${stack}.yaml`)) {
    throw new Error(`There is no Pulumi.${stack}.yaml. Try: npm start -- prod`);
  }
  await show("pulumi", "stack", "init", stack);
  await change("up");

  const { podDnsNames, url } = outputsSchema.parse(await json("pulumi", "stack", "output", "--json"));
  console.log();
  for (const address of [...podDnsNames.map((name) => `http://${name}`), ...(url ? [url] : [])]) {
    const response = await fetch(address, { signal: AbortSignal.timeout(10_000) });
    console.log(`GET ${address}: ${response.status}, ${(await response.arrayBuffer()).byteLength} bytes`);
    if (response.status !== 200) throw new Error(`${address} did not answer 200.`);
  }
  await show("pulumi", "stack", "output");

  if (deployedIn(await exportStack(stack)).isProtected) {
    await show("pulumi", "config", "set", "doks-nginx:protect", "false");
    await change("up");
  }
  await change("destroy");

  const kept = z.array(z.object({ id: z.string() }));
  const bill = z.object({ volumes: kept, snapshots: kept }).parse(await json("cloud", "bill"));
  for (const [kind, items] of Object.entries(bill)) {
    for (const { id } of items) {
      console.log(`The stack kept ${kind}/${id}, as its stack file asks. Deleting it by hand.`);
      await new DigitalOceanApi({}).call("DELETE", `${kind}/${id}`);
    }
  }
  await show("cloud", "bill");
  const left = Object.values(z.record(z.string(), z.array(z.unknown())).parse(await json("cloud", "bill"))).flat();
  if (left.length > 0) throw new Error("The bill is not empty.");
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
