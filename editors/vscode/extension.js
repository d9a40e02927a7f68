// Runs `typedtensor lsp` in the project's Python, and again whenever another Python is chosen.

const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

// -P keeps the project's own modules from standing in for those that the server imports.
const SERVER = ["-P", "-m", "typedtensor", "lsp"];

let client;

async function start(python, fileEvents, log) {
  await deactivate();
  try {
    await promisify(execFile)(python, [...SERVER, "--help"]);
  } catch (error) {
    // Most Python projects do not use typedtensor, so this is no cause for a pop-up.
    log.appendLine(`Not started, as ${python} cannot run typedtensor: ${error.message}`);
    return;
  }
  client = new LanguageClient(
    "typedtensor",
    { command: python, args: SERVER },
    {
      documentSelector: [{ scheme: "file", language: "python" }],
      synchronize: { fileEvents },
      outputChannel: log,
    },
  );
  await client.start();
}

async function activate(context) {
  const environments = (await vscode.extensions.getExtension("ms-python.python")?.activate())
    ?.environments;
  const log = vscode.window.createOutputChannel("typedtensor");
  const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.{py,toml,ini,cfg}");

  async function python() {
    const named = vscode.workspace.getConfiguration("typedtensor").get("python");
    const selected = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
    return named || selected?.executable.uri?.fsPath || "python3";
  }

  let starting = Promise.resolve();
  function restart() {
    starting = starting
      .then(async () => start(await python(), fileEvents, log))
      .catch((error) => log.appendLine(String(error)));
    return starting;
  }

  context.subscriptions.push(
    log,
    fileEvents,
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("typedtensor")) restart();
    }),
  );
  environments?.onDidChangeActiveEnvironmentPath(restart, undefined, context.subscriptions);
  await restart();
}

async function deactivate() {
  const last = client;
  client = undefined;
  if (last?.isRunning()) await last.dispose();
}

module.exports = { activate, deactivate };
