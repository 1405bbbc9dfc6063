/** Opens a published bundle, checking all of it before any of it is used. */
import type { Attachment } from "../base/destination.ts";
import { unless } from "../base/errors.ts";
import { chunksOf } from "../base/io.ts";
import { COPY_CHUNK_BYTES } from "../base/limits.ts";
import { parseLine } from "../base/sealed.ts";
import type { Files } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { faultIn, MANIFEST, ManifestSchema } from "./manifest.ts";
import { AttachError } from "./sources.ts";

export function bundlesPath(state: StateDirectory): string {
  return `${state.path}/bundles`;
}

/** @param checkOwner Throws if the scope that made the bundle is not the reader's. */
export function openBundle(
  state: StateDirectory,
  id: string,
  checkOwner: (scope: string | null) => void,
): Attachment[] {
  const { files, hash } = state.seams;
  return listBundle(state, id, checkOwner).map(({ blob, path, size, sha256 }) => {
    const digest = hash.sha256Stream();
    for (const chunk of chunksAt(files, blob)) digest.update(chunk);
    if (digest.digest() !== sha256) {
      throw new AttachError("corrupt", `Bundle ${id} has other bytes for ${path}`);
    }
    return { path, size, sha256, chunks: () => chunksAt(files, blob) };
  });
}

/** Its members, and the file that holds each. All is checked but their bytes. */
export function listBundle(
  state: StateDirectory,
  id: string,
  checkOwner: (scope: string | null) => void,
): (Omit<Attachment, "chunks"> & { blob: string })[] {
  const { files, hash } = state.seams;
  const directory = `${bundlesPath(state)}/${id}`;
  const corrupt = (what: string): AttachError => new AttachError("corrupt", `Bundle ${id} ${what}`);
  const bytes = unless("ENOENT", () => files.readAll(`${directory}/${MANIFEST}`));
  if (bytes === null) throw corrupt("is missing");
  const manifest = hash.sha256(bytes) === id ? parseLine(decode(bytes), ManifestSchema) : null;
  if (manifest === null) throw corrupt("has a damaged manifest");
  checkOwner(manifest.scope);
  const fault = faultIn(manifest);
  if (fault) throw corrupt(fault);

  return manifest.members.map(({ path, size, sha256 }) => {
    const blob = `${directory}/${sha256}`;
    if (files.stat(blob)?.size !== size) throw corrupt(`lacks some or all of ${path}`);
    return { blob, path, size, sha256 };
  });
}

function* chunksAt(files: Files, path: string): Generator<Uint8Array> {
  const file = files.open(path, "read");
  try {
    yield* chunksOf(file, new Uint8Array(Math.min(COPY_CHUNK_BYTES, file.stat().size + 1)));
  } finally {
    file.close();
  }
}
