import type { Note } from "../records/record.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { preserve, type Reservation } from "./bundle_store.ts";
import type { OpenBundle } from "./open_bundle.ts";
import { ScopedReader } from "./scope_reader.ts";
import { AttachError, listSources } from "./sources.ts";

/**
 * A record's files, verified, or the reason to park it. Paths that the record only names are
 * copied into a bundle first, so that they cannot change while they are sent.
 */
export async function openAttachments(
  state: StateDirectory,
  note: Note,
): Promise<OpenBundle & { release(): void } | Pick<AttachError, "reason" | "detail">> {
  const reader = ScopedReader.for(state, note);
  let pin: Reservation | null = null;
  try {
    if (!note.bundle) {
      pin = await preserve(state, reader, listSources(state, reader, note.attach ?? []));
    }
    return { ...reader.openBundle(pin?.bundle ?? note.bundle!), release: () => pin?.release() };
  } catch (error) {
    pin?.release();
    if (error instanceof AttachError) return { reason: error.reason, detail: error.detail };
    throw error;
  }
}
