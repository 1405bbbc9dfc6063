/** Scopes: a task's own part of the spool, and what may be read on its behalf. */
import * as z from "zod/mini";
import { SpoolboxError, unless, usageError } from "../base/errors.ts";
import { suggestion } from "../base/suggestion.ts";
import { ensureDirectory, removeIfThere, syncPath, writeDurably } from "../base/io.ts";
import { Count, readSealed, seal } from "../base/sealed.ts";
import type { Seams } from "../base/seams.ts";
import { scopeDirectoryName, SCOPES_DIRECTORY } from "../files/names.ts";
import { suggestPath } from "../files/spool.ts";
import { StateDirectory } from "../store/route/directory.ts";

/** Stands for the records that are in no scope. It is no other scope's parent. */
export const ROOT_SCOPE = ".";

const Registration = z.object({ grants: z.array(z.string()), maxFileBytes: z.nullable(Count) });
type Registration = z.infer<typeof Registration>;

/** Options of `scope`. Registering a scope again replaces them. */
export interface ScopeOptions {
  /** The state directory. */
  state?: string | undefined;
  /** Directories that the scope may read besides its own. A child's must lie in its parent's. */
  grants?: readonly string[] | undefined;
  /** The largest file that it may read or attach. A child's cannot exceed its parent's. */
  maxFileBytes?: number | undefined;
}

/** A registered scope. */
export interface ScopeReport {
  /** Its name. */
  scope: string;
  /** Where its task appends records. */
  records: string;
  /** Where its task puts files. Relative attachment paths start here. */
  files: string;
  /** Real paths. */
  grants: string[];
  /** Its own limit on a file, if it has one. */
  maxFileBytes: number | null;
}

export function isWithin(path: string, directory: string): boolean {
  return path === directory || path.startsWith(directory === "/" ? "/" : `${directory}/`);
}

export function scopesPath(state: StateDirectory): string {
  return `${state.spool.directory}/${SCOPES_DIRECTORY}`;
}

export function directoriesOf(
  state: StateDirectory,
  name: string,
): { records: string; files: string } {
  const { directory } = state.spool;
  if (name === ROOT_SCOPE) return { records: directory, files: directory };
  const own = `${scopesPath(state)}/${scopeDirectoryName(name)}`;
  return { records: `${own}/records`, files: `${own}/files` };
}

function registrationPath(state: StateDirectory, name: string): string {
  return `${state.path}/scopes/${scopeDirectoryName(name)}.json`;
}

export function scopeNames(state: StateDirectory): string[] {
  const names = unless("ENOENT", () => state.seams.files.names(`${state.path}/scopes`)) ?? [];
  return names.filter((name) => name.endsWith(".json"))
    .map((name) => name.slice(0, -".json".length).replaceAll("+", "/"));
}

/** Null if it is not registered. */
export function readScope(state: StateDirectory, name: string): Registration | null {
  const path = registrationPath(state, name);
  return state.seams.files.stat(path) && readSealed(state.seams.files, path, Registration);
}

/** The scope and then its ancestors. One that is not registered grants nothing. */
export function withAncestors(state: StateDirectory, name: string): Registration[] {
  const parts = name.split("/");
  return parts.map((_, up) =>
    readScope(state, parts.slice(0, parts.length - up).join("/")) ??
      { grants: [], maxFileBytes: null }
  );
}

export function checkScope(state: StateDirectory, name: string): void {
  checkName(name);
  if (name !== ROOT_SCOPE && state.exists() && readScope(state, name)) return;
  const hint = suggestion(name, scopeNames(state).filter((other) => other !== ROOT_SCOPE));
  throw new SpoolboxError(
    "no_scope",
    `There is no scope ${name}.${hint} Make it with \`spoolbox scope\`.`,
  );
}

function checkName(name: string): void {
  if (name === ROOT_SCOPE || name.length <= 200 && /^\w[\w.-]*(\/\w[\w.-]*)*$/.test(name)) return;
  throw usageError(
    `${name} cannot name a scope. Use letters, digits, - _ and dots, with / to nest.`,
  );
}

export async function registerScope(
  seams: Seams,
  spool: string,
  name: string,
  options: ScopeOptions,
): Promise<ScopeReport> {
  const { files } = seams;
  checkName(name);
  const state = StateDirectory.forWriting(seams, spool, options);
  const grants = (options.grants ?? []).map((path) => {
    const real = unless("ENOENT", () => files.realPath(path));
    if (real === null || files.stat(real)?.kind !== "directory") {
      throw usageError(`There is no directory ${path}.${suggestPath(files, path)}`);
    }
    if (isWithin(real, state.path) || isWithin(real, scopesPath(state))) {
      throw usageError(`${path} is the state's or a scope's. Grant a directory outside them.`);
    }
    return real;
  });
  const own = { grants, maxFileBytes: options.maxFileBytes ?? null };
  const directories = directoriesOf(state, name);
  await state.change(() => {
    if (name.includes("/")) checkNarrows(state, name.slice(0, name.lastIndexOf("/")), own);
    for (const path of [...Object.values(directories), `${state.path}/scopes`]) {
      ensureDirectory(files, path);
    }
    writeDurably(files, registrationPath(state, name), [seal(own)]);
  });
  return { scope: name, ...directories, ...own };
}

export function unregisterScope(state: StateDirectory, name: string): Promise<void> {
  return state.change(() => {
    removeIfThere(state.seams.files, registrationPath(state, name));
    unless("ENOENT", () => syncPath(state.seams.files, `${state.path}/scopes`));
  });
}

function checkNarrows(state: StateDirectory, parent: string, child: Registration): void {
  checkScope(state, parent);
  for (const { grants, maxFileBytes } of withAncestors(state, parent)) {
    const wider = child.grants.find((grant) => !grants.some((own) => isWithin(grant, own)));
    if (wider) throw usageError(`${parent} may not read ${wider}. Grant it to ${parent} first.`);
    if ((child.maxFileBytes ?? 0) > (maxFileBytes ?? Infinity)) {
      throw usageError(`${parent} is limited to ${maxFileBytes} bytes a file. Ask for no more.`);
    }
  }
}
