import { basename, dirname, fromFileUrl, join } from "@std/path";
import { isWithin } from "../core/attach/scopes.ts";
import type { Destination } from "../core/base/destination.ts";
import { unless, usageError } from "../core/base/errors.ts";
import { Patterns } from "../core/files/names.ts";
import { suggestPath } from "../core/files/spool.ts";
import { fileDestination } from "../core/store/batches/append_file.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { host } from "../host/mod.ts";
import { type Kind, type SharedOptions, timeoutMs } from "./common/options.ts";

export const FILE: Kind = {
  name: "a file",
  addresses: /^file:/i,
  example: "file:PATH",
  rules: {},
  onlyOne: "concurrency",
  open,
};

/** The appending itself is the core's, since recovery takes part in it. */
function open(
  to: string,
  options: SharedOptions,
  { spool, path: statePath }: StateDirectory,
): Destination {
  const given = to.startsWith("file:///") ? fromFileUrl(to) : to.slice("file:".length);
  const { files } = host;
  const real = (path: string): string | null => unless("ENOENT", () => files.realPath(path));
  const directory = given === "" ? null : real(dirname(given));
  if (directory === null) {
    throw usageError(`There is no directory for file:${given}.${suggestPath(files, given)}`);
  }
  const path = real(given) ?? join(directory, basename(given));
  const isInSpool = spool.file === null
    ? isWithin(path, spool.directory)
    : dirname(path) === spool.directory && Patterns.forFile(spool.file).place(basename(path));
  if (isInSpool || isWithin(path, statePath)) {
    throw usageError(`${given} is inside the spool or its state. Write to a file outside them.`);
  }
  return fileDestination(host, path, timeoutMs(options) / 1000);
}
