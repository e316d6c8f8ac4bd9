// `node --test`. This module is also the reporter that it adds.
"use strict";
const { existsSync, readFileSync } = require("fs");
const path = require("path");
const { fileURLToPath, pathToFileURL } = require("url");
const { claim, excuse } = require("./log.cjs");

const REPORTER = `--test-reporter=${pathToFileURL(__filename)}`;
let run, log;

module.exports = async function* report(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = (data.file ?? titles[0]).replace(/^file:\/\/.*/, fileURLToPath);
    const { error, type: kind } = data.details;
    const failed = error && error.failureType !== "subtestsFailed";
    const place = run.place(file);
    const message = `${error?.cause?.code} ${error?.cause?.message}`;
    if (data.nesting === 0 && path.resolve(data.name) === file) {
      // A file is a test by itself if it has none inside, or if its process fails.
      const holdsTests = readFileSync(file, "utf8").includes("node:test");
      const [bad, good] = holdsTests ? ["error", "skipped"] : ["failed", "passed"];
      if (wanted(file)) log.add(place, [], error ? bad : good);
    } else if (kind !== "suite") {
      const result = data.skip || data.todo ? "skipped" : failed ? "failed" : "passed";
      log.add(place, [...titles.slice(0, data.nesting), data.name], result, message);
    }
  }
  if (log.finish() && !process.execArgv.some((flag) => flag.startsWith("--test-coverage-"))) excuse();
};

/** A test belongs to the file that declares it, which need not be the file that Node starts. */
function wanted(file) {
  return !run.files.length || run.files.includes(file) || !run.files.every((each) => /[._-](test|spec)\.\w+$/.test(each));
}

module.exports.attach = () => {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major < 18 || (major === 18 && minor < 17) || major === 19) return; // no reporters
  if (process.execArgv.includes(REPORTER)) {
    run = claim();
    log = run.open();
    process.env.GOALWARD_NODE_TEST_FILE = run.folder;
    return;
  }
  // Node has read its options by now, so only a new process can have one more reporter.
  const given = [...(process.env.NODE_OPTIONS ?? "").split(" "), ...process.execArgv];
  const has = (option) => given.some((flag) => flag.split("=")[0] === option);
  const flags = process.execArgv.filter((flag) => flag !== "--test-update-snapshots" && flag !== "--");
  if (!has("--test-reporter")) flags.push(`--test-reporter=${major >= 23 || process.stdout.isTTY ? "spec" : "tap"}`);
  if (!has("--test-reporter-destination")) flags.push("--test-reporter-destination=stdout");
  flags.push(REPORTER, "--test-reporter-destination=stderr"); // it prints nothing
  const { spawnSync } = require("child_process");
  process.exit(spawnSync(process.execPath, [...flags, ...process.argv.slice(1)], { stdio: "inherit" }).status ?? 1);
};

/** Runs in the process of each test file. Node takes a file that calls process.exit(0) half-way for a pass. */
module.exports.watchFile = () => {
  run = claim("GOALWARD_NODE_TEST_FILE");
  if (existsSync(process.argv[1] ?? "") && !wanted(process.argv[1])) process.exit(0);
  const { exit } = process;
  process.exit = function (code) {
    const caller = new Error().stack.split("\n")[2] ?? "";
    // A log that never ends makes the whole report incomplete.
    if (process.moduleLoadList.includes("NativeModule test") && !caller.includes("node:internal/test_runner")) run.open();
    return exit.apply(this, arguments);
  };
};
