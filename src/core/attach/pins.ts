/**
 * Which bundles are still needed. Pins are not stored, so they cannot be lost or left behind: a
 * bundle is pinned by any record that names it and is unread, in a batch or parked.
 */
import { basename } from "@std/path";
import { unless } from "../base/errors.ts";
import { chunksOf, withFile } from "../base/io.ts";
import { COPY_CHUNK_BYTES, MAX_PIN_SEARCHES } from "../base/limits.ts";
import { ProblemError } from "../base/problems.ts";
import { decode } from "../base/text.ts";
import { sendFileNumber } from "../files/names.ts";
import { readBatchFile } from "../store/batches/batch.ts";
import { parkedFileNames, readParked } from "../store/parked.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { type Route, routesOf } from "../store/route/route.ts";
import { directoriesOf, ROOT_SCOPE, scopeNames } from "./scopes.ts";

const MENTION = /"bundle":"([0-9a-f]{64})"/g;
const MENTION_LENGTH = 80;

/**
 * Takes no route's lock. It looks in the spool, then batches, then parked files, so it cannot
 * miss a record that moves on. It looks again after a commit, since `resolve` moves records back.
 */
export function pinnedBundles(state: StateDirectory): Set<string> {
  const routes = routesOf(state);
  for (let tries = 1;; tries++) {
    const before = routes.map((route) => route.readProgress());
    try {
      const offsets = before.map(({ cursor }) =>
        new Map(cursor.files.map((e) => [`${e.id}/${basename(e.name)}`, e.offset]))
      );
      const unread = inSendFiles(state, state.unstartedRoutes().length > 0 ? [] : offsets);
      const pinned = new Set([...unread, ...routes.flatMap(inRoute)]);
      if (routes.every((route, i) => route.readProgress().batch === before[i]!.batch)) {
        return pinned;
      }
    } catch (error) {
      // A file may have gone between the listing and the read.
      if (!(error instanceof ProblemError) || tries === MAX_PIN_SEARCHES) throw error;
    }
    if (tries === MAX_PIN_SEARCHES) {
      const cause = "Records move too fast to evict any files";
      throw new ProblemError(state.path, "bundles_full", cause);
    }
  }
}

/** With no offsets, every record is unread. */
function* inSendFiles(state: StateDirectory, offsets: Map<string, number>[]): Generator<string> {
  const { files } = state.seams;
  for (const scope of new Set([ROOT_SCOPE, ...scopeNames(state)])) {
    const { records } = directoriesOf(state, scope);
    for (const name of unless("ENOENT", () => files.names(records)) ?? []) {
      const path = `${records}/${name}`;
      if (sendFileNumber(name) === null || files.stat(path)?.kind !== "file") continue;
      yield* unless("ENOENT", () =>
        withFile(files, path, "read", (file) => {
          // The id alone may be that of a removed file, whose entry is still there.
          const key = `${file.stat().id}/${name}`;
          const from = offsets.length > 0 ? Math.min(...offsets.map((o) => o.get(key) ?? 0)) : 0;
          const found: string[] = [];
          let text = "";
          for (const chunk of chunksOf(file, new Uint8Array(COPY_CHUNK_BYTES), from)) {
            text = text.slice(-MENTION_LENGTH) + decode(chunk);
            for (const [, bundle] of text.matchAll(MENTION)) found.push(bundle!);
          }
          return found;
        })) ?? [];
    }
  }
}

function inRoute(route: Route): string[] {
  const batches = route.numbersOf("batch").flatMap((number) => {
    if (number > route.readProgress().batch) return [];
    const { notes, setAside } = readBatchFile(route, number);
    return [...notes, ...setAside].flatMap((note) => note?.bundle ?? []);
  });
  return [...batches, ...parkedFileNames(route).flatMap((name) => readParked(route, name).bundles)];
}
