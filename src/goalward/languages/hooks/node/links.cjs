// A folder on NODE_PATH may hold links into the user's checkout, as `npm link` makes. These lead to the workspace.
"use strict";
const Module = require("module");

exports.attach = () => {
  const { GOALWARD_CHECKOUT: checkout, GOALWARD_WORKSPACE: workspace } = process.env;
  const resolve = Module._resolveFilename;
  Module._resolveFilename = function (request, ...rest) {
    const file = resolve.call(this, request, ...rest);
    const isPackage = !/^[./]/.test(request);
    const isUsersCode = file.startsWith(`${checkout}/`) && !file.startsWith(`${workspace}/`) && !file.includes("/node_modules/");
    return isPackage && isUsersCode ? workspace + file.slice(checkout.length) : file;
  };
};
