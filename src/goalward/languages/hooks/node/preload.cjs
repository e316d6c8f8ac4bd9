// Every Node program that a check starts runs this first, so it loads a hook only for a runner.
"use strict";
const { env } = process;

if (env.NODE_PATH && env.GOALWARD_CHECKOUT && env.GOALWARD_WORKSPACE) require("./links.cjs").attach();

if (env.GOALWARD_NODE_TEST_FILE) {
  require("./node-test.cjs").watchFile();
} else if (env.GOALWARD_TESTS && require("worker_threads").isMainThread) {
  // The shim left PATH on its way here, and a script of `npm test` may yet replace NODE_OPTIONS.
  if (env.GOALWARD_NODE_SHIM) env.PATH = `${env.GOALWARD_NODE_SHIM}:${env.PATH}`;
  delete env.GOALWARD_NODE_SHIM;

  if (process.execArgv.includes("--test")) {
    require("./node-test.cjs").attach();
  } else if (/\/vitest(\.mjs)?$/.test(process.argv[1] ?? "")) {
    require("./vitest.cjs").attach();
  } else {
    // These runners have many front ends, such as react-scripts, and are known by a module that each of them loads.
    const Module = require("module");
    const load = Module._load;
    Module._load = function (request, parent, ...rest) {
      const loaded = load.call(this, request, parent, ...rest);
      const from = parent?.filename ?? "";
      if (request === "./lib/results" && from.endsWith("/tape/index.js")) require("./tape.cjs").attach(loaded);
      if (/^\.\/runner(\.js)?$/.test(request) && /\/mocha\/lib\/mocha\.c?js$/.test(from)) {
        require("./mocha.cjs").attach(loaded.Runner ?? loaded);
      }
      if (request === "@jest/reporters" && from.includes("/@jest/core/") && loaded.CoverageReporter) {
        require("./jest.cjs").watchCoverage(loaded.CoverageReporter);
      }
      return request === "@jest/core" ? require("./jest.cjs").attach(loaded) : loaded;
    };
  }
}
