/** A scratch directory with a spool in it, and the shipped program to run on it. */
import { assert } from "@std/assert";
import { ensureDirSync, walkSync } from "@std/fs";
import { dirname, resolve } from "@std/path";
import { ROOT, SPOOLBOX as BUNDLE } from "../../scripts/run.ts";

export { ROOT };

/** The bundle that `deno compile` embeds or, in a release, the executable itself. */
export const SPOOLBOX = Deno.env.has("SPOOLBOX_BIN") ? [Deno.env.get("SPOOLBOX_BIN")] : BUNDLE;

export const IS_ROOT = Deno.uid() === 0;
/** CI runs the larger sizes and the slower repeats. */
export const IS_FULL = Deno.env.get("SPOOLBOX_FULL") === "1";
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const record = (n) => `{"n":${n}}`;
export const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
export const records = (from, to) => range(from, to).map(record);
export const lines = (from, to) => records(from, to).map((line) => `${line}\n`).join("");
export const reasons = (report) => report.problems.map(({ reason }) => reason);

export async function until(condition, what = String(condition), seconds = 120) {
  for (const deadline = Date.now() + seconds * 1000; !await condition(); await sleep(5)) {
    assert(Date.now() < deadline, `Gave up waiting for ${what}`);
  }
}

/** Debian keeps servers off a user's PATH. */
const POSTGRES = range(13, 30).map((version) => `/usr/lib/postgresql/${version}/bin`);
const PATH = [Deno.env.get("PATH"), "/usr/sbin", "/sbin", ...POSTGRES].join(":");

export function which(program) {
  return PATH.split(":").map((directory) => `${directory}/${program}`).find(exists) ?? null;
}

export function exists(path) {
  try {
    return Boolean(Deno.lstatSync(path));
  } catch {
    return false;
  }
}

/** What a test may need besides programs. */
const ABILITIES = {
  root: () => IS_ROOT,
  ipv6: () => Deno.networkInterfaces().some(({ address }) => address === "::1"),
  namespaces: () =>
    which("unshare") !== null &&
    new Deno.Command("unshare", { args: ["-pfm", "--mount-proc", "true"] }).outputSync().success,
};

/** A test with its own sandbox. If the machine lacks what it `needs`, its name says so. */
export function scenario(name, ...rest) {
  const [run, needs = []] = rest.reverse();
  const missing = needs.filter((need) => !(ABILITIES[need] ?? which)(need));
  Deno.test({
    name: missing.length > 0 ? `${name} (skipped: needs ${missing.join(", ")})` : name,
    ignore: missing.length > 0,
    sanitizeOps: true,
    sanitizeResources: true,
    fn: () => inSandbox(run),
  });
}

export async function inSandbox(run) {
  const box = new Sandbox();
  try {
    await run(box);
  } finally {
    await box.close();
  }
}

/**
 * For a test in which a time-out must pass, but only after some work, such as connecting. No time is
 * both short and sure, so `run(box, seconds)` starts afresh with a longer one if it fails.
 */
export async function withLongerTimes(seconds, run) {
  for (const factor of [1, 5]) {
    try {
      return await inSandbox((box) => run(box, seconds * factor));
    } catch (error) {
      console.log(`${seconds * factor} s may have been too short: ${error.message}`);
    }
  }
  await inSandbox((box) => run(box, seconds * 25));
}

export class Sandbox {
  path = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "spoolbox-" }));
  spool = `${this.path}/spool`;
  state = `${this.spool}/.spoolbox`;
  route = `${this.state}/routes/default`;
  #cleanUps = [];

  constructor() {
    Deno.mkdirSync(this.spool, { mode: 0o700 });
  }

  defer(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  /** One clean-up that fails stops no other, or the next test would be blamed for what is left. */
  async close() {
    const errors = [];
    while (this.#cleanUps.length > 0) {
      await Promise.try(this.#cleanUps.pop()).catch((error) => errors.push(error));
    }
    Deno.removeSync(this.path, { recursive: true });
    if (errors.length > 0) throw errors[0];
  }

  /** Relative paths start at the spool. */
  at(name) {
    return resolve(this.spool, name);
  }

  write(name, data, options = {}) {
    const path = this.at(name);
    ensureDirSync(dirname(path));
    const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
    const mode = options.mode ?? (exists(path) ? undefined : 0o644);
    Deno.writeFileSync(path, bytes, { ...options, mode });
    return path;
  }

  append(name, data) {
    return this.write(name, data, { append: true });
  }

  read(name) {
    return exists(this.at(name)) ? Deno.readTextFileSync(this.at(name)) : "";
  }

  rename(from, to) {
    Deno.renameSync(this.at(from), this.at(to));
  }

  /** Runs a shell script in the spool. It must succeed. */
  sh(script) {
    return this.must(["sh", "-ec", script], { cwd: this.spool });
  }

  /** Sets the mtime back. */
  age(name, seconds) {
    const then = new Date(Date.now() - seconds * 1000);
    Deno.utimeSync(this.at(name), then, then);
  }

  files(directory = this.state) {
    return [...walkSync(directory, { includeDirs: false })].map(({ path }) => path).sort();
  }

  /** Changes if anything below the directory is written, made or removed. */
  snapshot(directory = this.path) {
    return [...walkSync(directory)].map(({ path }) => {
      const { ino, size, mtime } = Deno.lstatSync(path);
      return `${path} ${ino} ${size} ${mtime.getTime()}`;
    }).sort();
  }

  /** Starts any program. It is killed, if it still runs, when the test ends. */
  exec([program, ...args], { stdin, env = {}, cwd = this.path } = {}) {
    const child = new Deno.Command(which(program) ?? program, {
      args,
      cwd,
      env: { HTTPS_PROXY: "", https_proxy: "", NO_PROXY: "", no_proxy: "", NO_COLOR: "1", ...env },
      stdin: stdin === undefined ? "null" : "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    if (stdin !== undefined) new Blob([stdin]).stream().pipeTo(child.stdin).catch(() => {});
    let isRunning = true;
    const exited = child.status.finally(() => isRunning = false);
    const kill = (signal = "SIGKILL") => (isRunning && child.kill(signal), exited);
    const text = (stream) =>
      new Response(stream).bytes().then((bytes) =>
        new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)
      );
    const done = Promise.all([exited, text(child.stdout), text(child.stderr)])
      .then(([{ code, signal }, stdout, stderr]) => ({ code, signal, stdout, stderr }));
    this.defer(kill);
    return { pid: child.pid, kill, exited, done };
  }

  /** Runs a program that must succeed, and gives what it printed. */
  async must(argv, options) {
    const { code, stdout, stderr } = await this.exec(argv, options).done;
    assert(code === 0, `${argv.join(" ")} exited ${code}: ${stdout}${stderr}`);
    return stdout;
  }

  /** Starts `spoolbox COMMAND SPOOL ARGS…`. */
  start(command, ...args) {
    const options = typeof args.at(-1) === "object" ? args.pop() : {};
    return this.exec([
      ...options.under ?? [],
      ...SPOOLBOX,
      command,
      this.spool,
      ...args.map(String),
    ], options);
  }

  run(command, ...args) {
    return this.start(command, ...args).done;
  }

  /** What `--json` prints, with the exit status as `code`. */
  async json(command, ...args) {
    const { code, stdout, stderr } = await this.run(command, "--json", ...args);
    assert(stdout.startsWith("{"), `${command} exited ${code}: ${stdout}${stderr}`);
    return { ...JSON.parse(stdout), code };
  }
}
