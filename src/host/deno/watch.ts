/** Watching one directory. */
import type { Watch } from "../../core/base/seams.ts";

export function watch(directory: string, changed: (name: string | null) => void): Watch | null {
  let watcher: Deno.FsWatcher;
  try {
    watcher = Deno.watchFs(directory, { recursive: false });
  } catch {
    // Its errors have no errno. The caller looks on a timer too.
    return null;
  }
  const prefix = directory.replace(/\/?$/, "/");
  let isOpen = true;
  const report = async (): Promise<void> => {
    for await (const { kind, paths } of watcher) {
      if (kind === "access" || !isOpen) continue;
      if (paths.length === 0) changed(null);
      for (const path of paths) {
        const name = path.startsWith(prefix) ? path.slice(prefix.length) : null;
        // A process's watches share one queue, so this one also hears of those below it.
        if (!name?.includes("/")) changed(name);
      }
    }
  };
  report().catch(() => isOpen && changed(null));
  return {
    close() {
      if (isOpen) watcher.close();
      isOpen = false;
    },
  };
}
