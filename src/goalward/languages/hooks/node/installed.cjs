// `node installed.cjs FILE PACKAGE [FILE PACKAGE]...`: which of these packages their files would load from an
// installation. It prints the name of each twice, with a tab between, and loads none of them.
"use strict";
const { existsSync, realpathSync } = require("fs");
const { builtinModules, createRequire } = require("module");
const path = require("path");

/** A link to another folder of the project, as between the members of a workspace, is no third party's. */
function isThirdParty(folder) {
  const inner = path.relative(process.cwd(), realpathSync(folder)).split(path.sep);
  return inner[0] === ".." || inner.includes("node_modules");
}

function isInstalled(file, name) {
  if (builtinModules.includes(name)) return false;
  const searched = createRequire(path.resolve(file)).resolve.paths(name) || [];
  const found = searched.map((folder) => path.join(folder, name)).find((folder) => existsSync(folder));
  return found !== undefined && isThirdParty(found);
}

const words = process.argv.slice(2);
while (words.length > 0) {
  const [file, name] = words.splice(0, 2);
  if (isInstalled(file, name)) console.log(`${name}\t${name}`);
}
