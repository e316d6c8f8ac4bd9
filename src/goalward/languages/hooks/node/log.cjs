// One run of one runner: what goalward asked of it, and the log of its results.
"use strict";
const { existsSync, openSync, readFileSync, realpathSync, writeSync } = require("fs");
const path = require("path");

const MISSING = /ENOENT|MODULE_NOT_FOUND|Cannot find (module|package)|Failed to (load url|resolve import)/;
const ALTERED = /\[masked\]|\u2026|\ufffd/; // such an id no longer spells its test's name
const NO_SNAPSHOT = /snapshot was not written|Snapshot .* was not written|ERR_INVALID_STATE.*[Ss]napshot/;

/** Takes the run out of the environment, so that the runners which its tests start are left alone. */
function claim(variable = "GOALWARD_TESTS") {
  const folder = process.env[variable];
  delete process.env[variable];
  const settings = JSON.parse(readFileSync(`${folder}/runners.json`, "utf8"));
  const workspace = realpathSync(settings.workspace);
  const fileOf = (id) => path.join(workspace, id.split("::")[0]);
  const only = settings.only.filter((id) => /\.[cm]?[jt]sx?$/.test(fileOf(id)) && existsSync(fileOf(id)));
  return {
    folder,
    /** The JavaScript files that hold the tests which were asked for. With none, everything runs. */
    files: [...new Set(only.map(fileOf))],
    /** A pattern for the full names of those tests, with spaces between titles. Empty if a whole file was asked for. */
    names: namesPattern(only),
    /** Whether one failure is all that is asked for. */
    hasty: settings.hasty ?? false,
    place(file) {
      const relative = path.relative(workspace, file);
      return relative.startsWith("../") ? path.basename(file) : relative;
    },
    excuses: (place, titles) => new RegExp(settings.excused).test(`${place}::${titles.join(" > ")}`),
    open: () => new Log(folder, new RegExp(settings.excused)),
  };
}

/** An id may leave out the groups around its test, so only the end of a full name has to match. */
function namesPattern(ids) {
  if (!ids.length || !ids.every((id) => id.includes("::") && !ALTERED.test(id))) return "";
  const names = ids.map((id) => id.slice(id.indexOf("::") + 2).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const loosely = (name) => name.replace(/ > /g, " (?:> )?").replace(/ #\d+$/, "(?:$&)?");
  return `(?:^| )(?:${names.map(loosely).join("|")})$`;
}

class Log {
  constructor(folder, excused) {
    this.descriptor = openSync(`${folder}/tests-${process.pid}-${process.hrtime.bigint()}.jsonl`, "a");
    this.excused = excused;
    this.failures = [];
  }

  add(place, titles, result, message = "", milliseconds = 0) {
    const name = Buffer.from(titles.join(" > ")).toString(); // without lone surrogates
    const id = titles.length ? `${place}::${name}` : place;
    if (result === "failed" && (MISSING.test(message) || NO_SNAPSHOT.test(message))) result = "error";
    if (result === "failed" || result === "error") this.failures.push(id);
    writeSync(this.descriptor, JSON.stringify([id, result, milliseconds / 1000 || 0]) + "\n");
  }

  /** Marks the run as complete, and tells whether it failed only in excused tests. */
  finish() {
    writeSync(this.descriptor, "null\n");
    return this.failures.length > 0 && this.failures.every((id) => this.excused.test(id));
  }
}

/** Exits 0 in place of a runner's 1, however late the runner sets that. */
function excuse() {
  process.on("exit", () => {
    if (process.exitCode === 1) process.exitCode = 0;
  });
}

module.exports = { claim, excuse };
