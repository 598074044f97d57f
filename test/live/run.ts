// This file gives a run its order: clean up after earlier runs, ask, take the steps, tear down, and report.
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../src/common/values";
import { planRun, readAccount, type Account } from "./account";
import { CLEAN_UP_AGAIN, cleanUp, type Cloud } from "./clean-up";
import { isRunning, Ledger, listRunFolders, newRunName } from "./ledger";
import { EXIT, Stop, type Options } from "./options";
import type { Report } from "./report";
import { survey } from "./survey";

export interface Surroundings {
  readonly options: Options;
  readonly cloud: Cloud;
  readonly report: Report;
  readonly reportFolder: string;
  /** Ctrl-C aborts this signal. It stops the steps, and never the clean-up. */
  readonly signal: AbortSignal;
  /** This function is absent when there is no terminal. */
  readonly ask?: (question: string) => Promise<string>;
}

export interface Run extends Surroundings {
  readonly ledger: Ledger;
  readonly account: Account;
}

export interface LiveStep {
  readonly name: string;
  /** The step is skipped unless this earlier one has passed. */
  readonly needs?: string;
  /** Returns one sentence on what was seen, or on why the step was skipped. */
  run(): Promise<string | { skipped: string }>;
}

export interface Procedure {
  readonly steps: readonly LiveStep[];
  /** After a failed step, this adds what may explain it to the report. */
  diagnose(): Promise<void>;
}

/** Returns the exit code. */
export async function runLiveTest(around: Surroundings, procedureFor: (run: Run) => Procedure): Promise<number> {
  const { options, cloud, report, signal } = around;
  report.hide(options.token);
  report.hide(options.email);
  try {
    const account = await readAccount(cloud.api, options).catch((failure: unknown) =>
      nameStoppedRuns(options, failure),
    );
    report.hide(account.email);
    await cleanUpEarlierRuns(around, account);
    if (options.onlyCleanUp) return EXIT.passed;

    const name = newRunName();
    report.say(`${await planRun(cloud.api, options, account, name)}\n`);
    await confirm(around);
    const ledger = await Ledger.create(options.stateFolder, { name, account: account.id, domain: options.domain });
    return await testAndTearDown({ ...around, account, ledger }, procedureFor);
  } catch (failure) {
    report.say(messageOf(failure));
    if (failure instanceof Stop) return failure.exitCode;
    return signal.aborted ? EXIT.interrupted : EXIT.failed;
  }
}

/** No clean-up can start without the account, so the failure has to say which runs are still waiting for one. */
async function nameStoppedRuns({ stateFolder }: Options, failure: unknown): Promise<never> {
  const lines: string[] = [];
  for (const folder of listRunFolders(stateFolder)) {
    if (!(await isRunning(folder))) lines.push(`The run ${path.basename(folder)} may still be billed.`);
  }
  if (lines.length === 0) throw failure;
  const advice = "Run `npm run test:live -- --clean-up` with a token that works, once the API answers.";
  throw new Stop(EXIT.leftBehind, [messageOf(failure), ...lines, advice].join("\n"));
}

async function cleanUpEarlierRuns({ options, cloud, report }: Surroundings, account: Account): Promise<void> {
  const problems: string[] = [];
  const folders = listRunFolders(options.stateFolder);
  if (folders.length === 0 && options.onlyCleanUp) report.say("No earlier run has left anything.");
  for (const folder of folders) {
    const name = path.basename(folder);
    if (await isRunning(folder)) {
      report.say(`The run ${name} is still going, and is left alone.`);
      continue;
    }
    try {
      const ledger = Ledger.read(folder);
      // Another team's token would find nothing, and the ledger would be dropped while its resources are billed.
      if (ledger.header.account !== account.id) {
        const text = `The run ${name} used another team, and may still be billed there. Run \`npm run test:live -- --clean-up\` with a token of that team, or remove ${folder}.`;
        if (options.onlyCleanUp) problems.push(text);
        else report.say(text);
        continue;
      }
      report.say(`The run ${name} did not finish its clean-up, so that comes first.`);
      const result = await cleanUp(cloud, ledger);
      ledger.close({ isClean: result.problems.length === 0 });
      for (const note of result.notes) report.say(note);
      if (result.problems.length > 0) problems.push(...result.problems);
      else report.say(`Nothing of the run ${name} is billed any more.`);
    } catch (failure) {
      problems.push(messageOf(failure));
    }
  }
  if (problems.length > 0) throw new Stop(EXIT.leftBehind, problems.join("\n"));
}

async function confirm({ options, ask, signal }: Surroundings): Promise<void> {
  if (signal.aborted) throw new Stop(EXIT.interrupted, "The test was stopped, and has created nothing.");
  if (options.yes) return;
  if (!ask) {
    throw new Stop(EXIT.usage, "There is no terminal to ask in, so nothing was created. Add `-- --yes` to go ahead.");
  }
  if (!/^y(es)?$/i.test((await ask("Go ahead? (yes/no) ")).trim())) {
    throw new Stop(EXIT.declined, "The test has created nothing.");
  }
}

async function testAndTearDown(run: Run, procedureFor: (run: Run) => Procedure): Promise<number> {
  const { cloud, ledger, report, signal } = run;
  const file = path.join(run.reportFolder, `${ledger.header.name}.md`);
  try {
    report.writeTo(file, ledger);
    // A token that cannot list a kind of resource could not clean it up either.
    const { failures, unrecorded } = await survey(cloud.api, ledger);
    if (failures.length > 0) {
      throw new Error(`The test has created nothing, since it could not clean up. ${failures[0]}`);
    }
    for (const { id } of unrecorded) ledger.remember("older", id);
  } catch (failure) {
    ledger.close({ isClean: true });
    report.line(messageOf(failure));
    return EXIT.failed;
  }

  const hasPassed = await whileRecording(run, () => takeSteps(run, procedureFor(run))).catch((failure: unknown) => {
    report.line(messageOf(failure));
    return false;
  });
  const wasInterrupted = signal.aborted;

  const started = cloud.clock.now();
  const { problems, notes } = await cleanUp(cloud, ledger).catch((failure: unknown) => ({
    problems: [messageOf(failure), CLEAN_UP_AGAIN],
    notes: [],
  }));
  const isClean = problems.length === 0;
  const outcome = isClean ? "The API confirms that nothing of this run is billed." : "Something may still be billed.";
  report.step(isClean ? "passed" : "failed", "clean-up", (cloud.clock.now() - started) / 1000, outcome);
  for (const text of [...notes, ...problems]) report.line(text);
  ledger.close({ isClean });
  report.say(`\nThe report is in ${file}.`);
  if (!isClean) return EXIT.leftBehind;
  if (wasInterrupted) return EXIT.interrupted;
  return hasPassed ? EXIT.passed : EXIT.failed;
}

/** A step can take minutes, so the ledger is also brought up to date while one runs. */
async function whileRecording<Result>({ cloud, ledger }: Run, work: () => Promise<Result>): Promise<Result> {
  const done = new AbortController();
  async function record(): Promise<never> {
    for (;;) {
      await sleep(3 * cloud.pause, undefined, { signal: done.signal });
      await survey(cloud.api, ledger);
    }
  }
  const recording = record().catch(() => undefined);
  try {
    return await work();
  } finally {
    done.abort();
    await recording;
  }
}

/** A failed step does not stop those that do not need it, so that one paid run finds as many faults as it can. */
async function takeSteps({ cloud, ledger, report, signal }: Run, procedure: Procedure): Promise<boolean> {
  const passed = new Set<string>();
  let hasFailed = false;
  for (const step of procedure.steps) {
    if (signal.aborted) break;
    const started = cloud.clock.now();
    const seconds = () => (cloud.clock.now() - started) / 1000;
    if (step.needs && !passed.has(step.needs)) {
      report.step("skipped", step.name, 0, `It needs the step "${step.needs}".`);
      continue;
    }
    try {
      const result = await step.run();
      if (typeof result === "string") {
        passed.add(step.name);
        report.step("passed", step.name, seconds(), result);
      } else report.step("skipped", step.name, seconds(), result.skipped);
    } catch (failure) {
      if (signal.aborted) {
        report.step("stopped", step.name, seconds(), "The test was interrupted.");
        break;
      }
      hasFailed = true;
      report.step("failed", step.name, seconds(), messageOf(failure));
      await procedure.diagnose().catch(() => undefined);
    }
    await survey(cloud.api, ledger);
  }
  return !hasFailed;
}
