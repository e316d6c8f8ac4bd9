// Vitest, through its main class: a reporter named on the command line would replace the project's own.
"use strict";
const { existsSync, readdirSync, realpathSync } = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const { claim, excuse } = require("./log.cjs");

exports.attach = async () => {
  if (!existsSync(process.argv[1])) return;
  const home = path.dirname(realpathSync(process.argv[1]));
  for (const folder of [`${home}/dist/chunks`, `${home}/dist/vendor`].filter(existsSync)) {
    for (const name of readdirSync(folder).filter((each) => /^cli-api.*\.js$/.test(each))) {
      const chunk = await import(pathToFileURL(`${folder}/${name}`));
      const Vitest = Object.values(chunk).find((each) => each?.name === "Vitest");
      if (Vitest) return patch(Vitest.prototype);
    }
  }
};

function patch(prototype) {
  const { start } = prototype;
  const run = claim(); // before Vitest copies the environment for its workers
  prototype.start = async function (filters) {
    const log = run.open();
    const configs = [this.config, ...this.projects.map((project) => project.config)];
    const takesNames = !configs.some((config) => config.testNamePattern);
    const byName = run.names && takesNames;
    const wanted = new RegExp(byName ? run.names : "");
    for (const config of configs) {
      if (byName) config.testNamePattern = wanted;
      config.bail = Number(run.hasty);
      config.snapshotOptions.updateSnapshot = "none";
    }
    this.config.passWithNoTests ||= run.files.length > 0;
    const outcome = await start.call(this, run.files.length ? run.files : filters);
    const asked = { wanted, takesNames, hasty: run.hasty };
    const reached = this.state.getFiles().map((file) => record(log, asked, run.place(file.filepath), file, []));
    // A missed coverage threshold or an error outside any test looks like any other failure.
    const gated = (this.config.coverage.enabled && this.config.coverage.thresholds) || this.state.getUnhandledErrors().length;
    if (reached.every(Boolean) && log.finish() && !gated) excuse();
    return outcome;
  };
}

/** Logs a file, suite or test, and tells whether everything in it was reached. */
function record(log, asked, place, task, titles, broken = "") {
  const { state, errors = [], duration } = task.result ?? {};
  const message = errors.map((error) => `${error.code} ${error.message}`).join("\n");
  if (task.tasks) {
    if (!task.tasks.length && state === "fail") log.add(place, titles, "error");
    // When a hook fails, Vitest calls the tests under it skipped, or passed.
    const reached = task.tasks.map((inner) => record(log, asked, place, inner, [...titles, inner.name], broken || message));
    return reached.every(Boolean) && (task.tasks.length > 0 || state !== undefined || task.mode !== "run");
  }
  const excluded = task.mode === "skip" || task.mode === "todo";
  if (excluded && !asked.wanted.test(titles.join(" "))) return true; // it was not asked for
  if (state === "fail" || (broken && !(excluded && !state))) log.add(place, titles, "failed", message || broken);
  else if (state === "pass") log.add(place, titles, task.fails ? "skipped" : "passed", "", asked.takesNames ? duration : 0);
  else if (!excluded && state !== "skip") return false;
  else if (!asked.hasty) log.add(place, titles, "skipped"); // Vitest also skips the tests that it gives up on
  return true;
}
