/** Watching one directory, on Node and Bun. */
import fs from "node:fs";
import type { Watch } from "../../core/base/seams.ts";

export function watch(directory: string, changed: (name: string | null) => void): Watch | null {
  let isOpen = true;
  let watcher: fs.FSWatcher;
  try {
    watcher = fs.watch(directory, (_, name) => isOpen && changed(name ?? null));
  } catch {
    // The caller looks on a timer too.
    return null;
  }
  watcher.on("error", () => isOpen && changed(null));
  return {
    close() {
      isOpen = false;
      watcher.close();
    },
  };
}
