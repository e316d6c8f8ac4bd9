// Jest, through the function that all its front ends call. Its reporters stay as the project set them.
"use strict";
const { claim } = require("./log.cjs");

let missedCoverage; // undefined until Jest's coverage reporter has been asked

/** Hears whether a coverage threshold was missed, which looks like any other failure in Jest's results. */
exports.watchCoverage = ({ prototype }) => {
  const { getLastError } = prototype;
  prototype.getLastError = function () {
    const error = getLastError.call(this);
    missedCoverage = Boolean(error);
    return error;
  };
};

exports.attach = (core) => ({
  ...core,
  async runCLI(argv, projects) {
    const lists = argv.listTests || argv.showConfig || argv.clearCache || argv.collectTests;
    if (!process.env.GOALWARD_TESTS || lists) return core.runCLI(argv, projects);
    const run = claim();
    const log = run.open();
    const options = { ...argv, bail: 0, ci: true, updateSnapshot: false };
    if (run.files.length && !argv.findRelatedTests) {
      const escape = (file) => (argv.runTestsByPath ? file : file.replace(/[^\w/]/g, "\\$&"));
      Object.assign(options, { _: run.files.map(escape), passWithNoTests: true });
    }
    const byName = run.names && !argv.testNamePattern;
    if (byName) options.testNamePattern = run.names;
    const wanted = new RegExp(byName ? run.names : "");
    const outcome = await core.runCLI(options, projects);
    const { results, globalConfig } = outcome;
    for (const file of results.testResults) {
      const place = run.place(file.testFilePath);
      if (file.testExecError) log.add(place, [], "error");
      for (const { ancestorTitles, title, fullName, status, failureMessages, duration } of file.testResults) {
        const result = status === "passed" || status === "failed" ? status : "skipped";
        if (result === "skipped" && !wanted.test(fullName)) continue; // it was not asked for
        log.add(place, [...ancestorTitles, title], result, failureMessages.join("\n"), argv.testNamePattern ? 0 : duration);
      }
    }
    const gated = globalConfig.collectCoverage && globalConfig.coverageThreshold && missedCoverage !== false;
    if (!results.wasInterrupted && log.finish() && !gated) results.success = true;
    process.env.GOALWARD_TESTS = run.folder; // the same program may start another run
    return outcome;
  },
});
