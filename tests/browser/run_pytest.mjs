// node run_pytest.mjs PYODIDE PACKAGES ARGUMENTS...: pytest on the current folder, under Pyodide.
import { pathToFileURL } from "node:url";

const [runtime, packages, ...args] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${runtime}/pyodide.mjs`));
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/packages", packages);
pyodide.pyimport("sys").path.append("/packages");
pyodide.mountNodeFS("/home/pyodide/clone", process.cwd());
pyodide.FS.chdir("/home/pyodide/clone");
process.exit(Number(pyodide.pyimport("pytest").main(pyodide.toPy(args)).valueOf()));
