/**
 * Containers' logs as Docker and kubelet keep them. Each `rotate` yields after every step that a
 * pass could fall behind.
 */
import { ensureDirSync, ensureSymlinkSync } from "@std/fs";
import { dirname } from "@std/path";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { exists } from "../support/sandbox.ts";

const idOf = (name) => createHash("sha256").update(name).digest("hex");
const MODE = { mode: 0o640 };
let clock = 0;
const now = () => `2027-01-15T08:00:00.${String(++clock).padStart(9, "0")}Z`;

function* compress(box, from, to) {
  const zipped = gzipSync(Deno.readFileSync(box.at(from)));
  for (const part of [zipped.subarray(0, 0), zipped.subarray(0, -12), zipped]) {
    yield box.write(to, part, MODE);
  }
}

/** After moby's daemon/logger/loggerutils/logfile.go, with `max-file=3` and `compress=true`. */
export function dockerContainer(box, name) {
  const id = idOf(name);
  const file = `${id}/${id}-json.log`;
  box.write(file, "", MODE);
  for (const other of ["config.v2.json", "hostconfig.json", "hostname"]) {
    box.write(`${id}/${other}`, '{"Env":["PASSWORD=x"]}\n');
  }
  for (const other of ["checkpoints", "mounts"]) ensureDirSync(box.at(`${id}/${other}`));
  for (const directory of [".", id]) Deno.chmodSync(box.at(directory), 0o710);
  return {
    file,
    print: (log, stream = "stdout") =>
      box.append(file, JSON.stringify({ log, stream, time: now() }) + "\n"),
    *rotate() {
      if (exists(box.at(`${file}.2.gz`))) yield Deno.removeSync(box.at(`${file}.2.gz`));
      if (exists(box.at(`${file}.1.gz`))) yield box.rename(`${file}.1.gz`, `${file}.2.gz`);
      yield box.rename(file, `${file}.1`);
      yield box.write(file, "", MODE);
      yield* compress(box, `${file}.1`, `${file}.1.gz`);
      yield Deno.removeSync(box.at(`${file}.1`));
    },
    *remove() {
      yield* removeLogs(box, file);
      yield Deno.removeSync(box.at(id), { recursive: true });
    },
  };
}

/** After Kubernetes' pkg/kubelet/logs/container_log_manager.go, with `containerLogMaxFiles: 4`. */
export function podContainer(box, name, restarts = 0) {
  const pod = `shop_${name}_${
    idOf(name).slice(0, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")
  }`;
  const file = `${pod}/app/${restarts}.log`;
  const link = box.at(`../containers/${name}_shop_app-${idOf(file)}.log`);
  ensureSymlinkSync(box.write(file, "", MODE), link);
  const rotated = [];
  return {
    file,
    print(text, stream = "stdout") {
      const tagged = text.endsWith("\n") ? `F ${text}` : `P ${text}\n`;
      box.append(file, `${now()} ${stream} ${tagged}`);
    },
    *rotate(reopen = () => box.write(file, "", MODE)) {
      if (rotated.length > 2) yield Deno.removeSync(box.at(`${rotated.shift()}.gz`));
      for (const last of rotated.slice(-1)) {
        yield* compress(box, last, `${last}.tmp`);
        yield box.rename(`${last}.tmp`, `${last}.gz`);
        yield Deno.removeSync(box.at(last));
      }
      rotated.push(`${file}.20270115-${String(++clock).padStart(6, "0")}`);
      yield box.rename(file, rotated.at(-1));
      yield reopen();
    },
    *remove() {
      yield* removeLogs(box, file);
      Deno.removeSync(link);
      if (Deno.readDirSync(dirname(box.at(file))).next().done) {
        yield Deno.removeSync(box.at(pod), { recursive: true });
      }
    },
  };
}

function* removeLogs(box, file) {
  const logs = box.files(dirname(box.at(file))).filter((path) => path.startsWith(box.at(file)));
  for (const path of logs) yield Deno.removeSync(path);
}
