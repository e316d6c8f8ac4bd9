// Mocha, through its runner, in each worker too. Its reporter stays as the project set it.
"use strict";
const { claim } = require("./log.cjs");

/** Drops the tests that were not asked for. */
function narrow(suite, files, names) {
  suite.tests = suite.tests.filter((test) => files.includes(test.file) && names.test(test.fullTitle()));
  for (const inner of suite.suites) narrow(inner, files, names);
}

exports.attach = ({ prototype }) => {
  const start = prototype.run;
  prototype.run = function (...options) {
    if (!process.env.GOALWARD_TESTS) return start.apply(this, options);
    const run = claim();
    const log = run.open();
    const results = new Map();
    let failedOutsideTests = false;
    const setBail = (suite) => suite.bail(run.hasty).suites.forEach(setBail);
    setBail(this.suite);
    if (run.files.length) narrow(this.suite, run.files, new RegExp(run.names));
    this.on("pass", (test) => results.set(test, ["passed", "", test.duration]));
    this.on("pending", (test) => results.set(test, ["skipped"]));
    this.on("fail", (failed, error) => {
      const result = ["failed", `${error?.code} ${error?.message}`];
      if (failed.type === "test") {
        results.set(failed, result);
        return;
      }
      // When a hook fails, Mocha leaves out the remaining tests under it.
      const known = results.size;
      failed.parent?.eachTest((test) => results.has(test) || results.set(test, result));
      if (results.size === known) failedOutsideTests = true;
    });
    this.once("end", () => {
      for (const [test, result] of results) log.add(run.place(test.file ?? "mocha"), test.titlePath(), ...result);
      if (log.finish() && !failedOutsideTests) this.failures = 0; // which becomes its exit status
      process.env.GOALWARD_TESTS = run.folder; // the same program may start another run
    });
    return start.apply(this, options);
  };
};
