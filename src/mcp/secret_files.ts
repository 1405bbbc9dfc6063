/** The files that a server keeps from its agent, wherever they lie. */
import { readConfig } from "../cli/input/config.ts";
import { SpoolboxError } from "../core/base/errors.ts";
import { DESTINATION_FILES } from "../library/follow/kept_destination.ts";

/** The config, and the headers, secrets, keys and credentials that any of its routes names now. */
export function secretFiles(config: string): string[] {
  const found = unlessRefused(() => readConfig(config, "drain"));
  const sections = found ? [found.shared, ...found.routes.values()] : [];
  const named = sections.flatMap((section) =>
    // A path may have a variable that only cron has.
    DESTINATION_FILES.flatMap((key) => unlessRefused(() => section[key])?.toString() ?? [])
  );
  return [config, ...named];
}

function unlessRefused<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (error instanceof SpoolboxError) return null;
    throw error;
  }
}
