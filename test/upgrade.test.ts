// The wait for an upgrade, with no time passing.
import * as pulumi from "@pulumi/pulumi";
import { waitForUpgrade } from "../src/cluster/upgrade";
import { Account } from "./mocks/account";

jest.mock("node:timers/promises", () => ({ setTimeout: () => Promise.resolve() }));
jest.spyOn(console, "log").mockImplementation();

const FAILURE = "GET /v2/kubernetes/clusters: 500 Internal Server Error";

async function wait(facts: Partial<Account>) {
  await pulumi.runtime.setMocks(Object.assign(new Account(), facts));
  return waitForUpgrade("ours", "1.36.1-do.0");
}

test("goes on after polls that fail", () =>
  expect(wait({ failing: { getKubernetesCluster: [FAILURE, FAILURE, FAILURE] } })).resolves.toBeUndefined());

test("gives up on an API that keeps failing, with the true cause", () =>
  expect(wait({ failing: { getKubernetesCluster: FAILURE } })).rejects.toThrow(
    /500 Internal.*\[upgrade-unconfirmed\]/,
  ));

test("does not take an upgrade that never starts for done", () =>
  expect(wait({ live: { version: "1.35.5-do.1" } })).rejects.toThrow("[state-ahead]"));

test("ends for an upgrade that never does", () =>
  expect(wait({ live: { status: "upgrading" } })).rejects.toThrow("[upgrade-unconfirmed]"));
