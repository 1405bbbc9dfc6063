/** Rotations as short scripts, and file systems that get in the way. */
import { assertEquals } from "@std/assert";
import { gzipSync } from "node:zlib";
import { host } from "../../mod.ts";
import { collect } from "./collect.ts";
import { lines, record, sleep } from "./sandbox.ts";

/** As the program does, it gives the new file the old one's mtime. */
export const gzip = (box, from, to = `${from}.gz`) => {
  const { mtime } = Deno.statSync(box.at(from));
  Deno.utimeSync(box.write(to, gzipSync(Deno.readFileSync(box.at(from)))), mtime, mtime);
  Deno.removeSync(box.at(from));
};

export const stepsOf = (script) => script.split(";").map((text) => text.trim());

/**
 * A step is `+ FILE FROM TO` (append those records), `mv`, `cp`, `gzip`, `truncate` or `rm`. Those
 * that leave a job half done are `cut` (a copy) and `zip` (a gzip, its original still there).
 */
export function act(box, step) {
  const [verb, first, second, third] = step.split(" ");
  if (verb === "+") box.append(first, lines(Number(second), Number(third)));
  else if (verb === "mv") box.rename(first, second);
  else if (verb === "cp") box.write(second, box.read(first));
  else if (verb === "cut") Deno.truncateSync(box.at(first), 3);
  else if (verb === "zip") box.write(`${first}.gz`, gzipSync(box.read(first)));
  else if (verb === "gzip") gzip(box, first);
  else if (verb === "truncate") Deno.truncateSync(box.at(first));
  else Deno.removeSync(box.at(first));
}

/**
 * Besides those, `pass N…` must deliver exactly those records, in order, with no problem, and
 * `tick` lets the file system's clock move on.
 */
export async function play(box, script) {
  for (const step of stepsOf(script)) {
    const [verb, ...args] = step.split(" ");
    if (verb === "tick") await sleep(20);
    else if (verb !== "pass") act(box, step);
    else {
      const { got, problems } = await collect(box.spool, { include: ["*.log"] });
      assertEquals([step, got, problems], [step, args.map(record), []]);
    }
  }
  assertEquals((await collect(box.spool, { include: ["*.log"] })).got, []);
}

/** The host, with `meddle` called before each look at a file. */
export function meddled(meddle, base = host) {
  const after = (call) => (...args) => (meddle(...args), call(...args));
  const { stat, open } = base.files;
  return { ...base, files: { ...base.files, stat: after(stat), open: after(open) } };
}

/**
 * A file system with no birth times. A new file gets the inode that was freed last, so it has the
 * id of a removed one.
 */
export function birthless(box) {
  return withStats(box, (stat, inode) => ({ ...stat, id: `${inode}:`, birthMs: null }));
}

/**
 * The host, with `change` applied to each file's stat. A link to each file keeps its real inode
 * from being reused, since a test can make and remove a file within one tick of the clock.
 */
export function withStats(box, change = (stat) => stat) {
  const pins = Deno.makeTempDirSync({ dir: box.path });
  const inodes = new Map();
  const free = [];
  const hide = (stat, path) => {
    if (stat?.kind !== "file") return stat;
    if (!inodes.has(stat.id)) {
      for (const [id, inode] of inodes) {
        if (Deno.statSync(`${pins}/${id}`).nlink === 1 && inodes.delete(id)) free.push(inode);
      }
      Deno.linkSync(path, `${pins}/${stat.id}`);
      inodes.set(stat.id, free.pop() ?? inodes.size);
    }
    return change(stat, inodes.get(stat.id));
  };
  const stat = (path) => hide(host.files.stat(path), path);
  const open = (path, mode) => {
    const file = host.files.open(path, mode);
    // The path goes through its directory's descriptor, so it is good only now.
    hide(file.stat(), path);
    return { ...file, stat: () => hide(file.stat(), path) };
  };
  return { ...host, files: { ...host.files, stat, open } };
}
