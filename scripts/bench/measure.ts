/** Whole-process measurements, by GNU time. */
import { ensureDirSync, existsSync } from "@std/fs";

export const WORK: string = `${Deno.env.get("TMPDIR") ?? "/tmp"}/spoolbox-bench`;
export const RUNS: number = Number(Deno.env.get("BENCH_RUNS") ?? 5);

export interface Measurement {
  seconds: number;
  cpuSeconds: number;
  peakMiB: number;
  output: string;
}

export const sleep = (ms: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, ms));

export function remove(path: string): void {
  if (existsSync(path)) Deno.removeSync(path, { recursive: true });
}

/** An empty private directory under the benchmark's own. */
export function fresh(name: string): string {
  const path = `${WORK}/${name}`;
  remove(path);
  ensureDirSync(path);
  Deno.chmodSync(path, 0o700);
  return path;
}

export function check(condition: boolean, what: string): void {
  if (!condition) throw new Error(`The benchmark went wrong: ${what}`);
}

/**
 * @param isDone For a daemon: the clock stops when this is true, and its shutdown is not counted.
 */
export async function measure(
  argv: readonly string[],
  isDone?: () => boolean,
): Promise<Measurement> {
  const report = `${WORK}/time.txt`;
  // Pages that an earlier run left dirty would be charged to this one's first sync.
  new Deno.Command("sync").outputSync();
  const startedMs = performance.now();
  const child = new Deno.Command("time", {
    args: ["-o", report, "-f", "%U %S %M", ...argv],
    cwd: WORK,
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  let hasEnded = false;
  const ended = child.output().finally(() => hasEnded = true);
  if (isDone) { while (!isDone() && !hasEnded) await sleep(5); }
  else await ended;
  const seconds = (performance.now() - startedMs) / 1000;
  if (!hasEnded) {
    Deno.kill(
      Number(Deno.readTextFileSync(`/proc/${child.pid}/task/${child.pid}/children`)),
      "SIGTERM",
    );
  }
  const { stdout, stderr } = await ended;
  const [user = 0, system = 0, peakKiB = 0] = Deno.readTextFileSync(report).trim().split("\n").at(
    -1,
  )!.split(" ").map(Number);
  const output = new TextDecoder().decode(stdout.length > 0 ? stdout : stderr);
  return { seconds, cpuSeconds: user + system, peakMiB: peakKiB / 1024, output };
}

/** Runs the contenders in turn, several times over, and gives each one's medians. */
export async function medians(
  contenders: (() => Promise<Measurement>)[],
  runs = RUNS,
): Promise<Measurement[]> {
  const all: Measurement[][] = contenders.map(() => []);
  for (let run = 0; run < runs; run++) {
    for (const [i, contender] of contenders.entries()) all[i]!.push(await contender());
  }
  return all.map((own) => {
    const median = (field: "seconds" | "cpuSeconds" | "peakMiB"): number =>
      own.map((m) => m[field]).sort((a, b) => a - b)[own.length >> 1]!;
    return {
      seconds: median("seconds"),
      cpuSeconds: median("cpuSeconds"),
      peakMiB: median("peakMiB"),
      output: own[0]!.output,
    };
  });
}

/** Prints a Markdown table's head, and gives a function that prints a row. */
export function table(...heads: string[]): (...cells: (string | number)[]) => void {
  const row = (...cells: (string | number)[]): void => console.log(`| ${cells.join(" | ")} |`);
  console.log();
  row(...heads);
  row(...heads.map(() => "---"));
  return row;
}

export function perSecond(count: number, { seconds }: Measurement): string {
  const rate = count / seconds;
  return rate < 1000 ? `${rate.toFixed(0)}/s` : `${(rate / 1000).toFixed(rate < 1e5 ? 1 : 0)} k/s`;
}

/** A command line, run by the shell so that it can redirect or loop. `"$@"` is `argv`. */
export function shell(script: string, argv: readonly string[]): string[] {
  return ["sh", "-c", script, "sh", ...argv];
}
