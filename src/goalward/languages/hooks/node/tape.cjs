// tape, through the object that hears of every test. Its TAP names no files, and may be piped elsewhere.
"use strict";
const { fileURLToPath } = require("url");
const { claim } = require("./log.cjs");

exports.attach = ({ prototype }) => {
  const { push } = prototype;
  const tests = [];
  let harness, run, crash;

  function watch(test, file, titles, root) {
    const seen = { test, file, titles, root, failures: [], hasBegun: false };
    tests.push(seen);
    test.on("prerun", () => (seen.hasBegun = true));
    test.on("test", (inner) => watch(inner, file, [...titles, inner.name], root));
    test.prependListener("result", (result) => {
      if (typeof result === "string" || result.ok || result.todo) return;
      seen.failures.push(String(result.error?.stack));
      // Neither tape nor a reader of its output takes a TODO for a failure.
      if (run.excuses(run.place(file), titles)) result.todo = true;
    });
  }

  /** tape lets an exception end the process, without a result. It is the failure of the test that was running. */
  function blameCrash() {
    const running = tests.filter(({ test, hasBegun }) => hasBegun && !test.ended);
    running.pop()?.failures.push(crash);
  }

  function report(log) {
    if (crash) blameCrash();
    let complete = !crash || tests.every(({ test }) => test.ended);
    for (const { test, file, titles, root, failures } of tests) {
      const leftOut = test._skip || test._todo || (harness._only && harness._only !== root);
      if (failures.length) log.add(run.place(file), titles, "failed", failures.join("\n"));
      else if (leftOut || test.ended) log.add(run.place(file), titles, leftOut ? "skipped" : "passed");
      else complete = false;
    }
    if (complete) log.finish();
  }

  prototype.push = function (test) {
    if (!harness && process.env.GOALWARD_TESTS) {
      harness = this;
      run = claim();
      const log = run.open();
      process.on("uncaughtExceptionMonitor", (error) => (crash = String(error?.stack)));
      process.prependListener("exit", () => report(log));
    }
    if (this === harness) watch(test, caller(), [test.name], test);
    return push.call(this, test);
  };
};

/** The file that declares the test. */
function caller() {
  const files = new Error().stack.match(/(?<=[( ])(?:file:\/\/)?\/[^\n]*?(?=:\d+:\d+)/g) ?? [];
  const file = files.find((each) => each !== __filename && !each.includes("/node_modules/")) ?? process.argv[1];
  return file.replace(/^file:\/\/.*/, fileURLToPath);
}
