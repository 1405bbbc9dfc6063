/**
 * The bundle store: reserving room, copying files in, and evicting old ones.
 *
 * Each copy is made in `staging/ID-BYTES`, whose maker holds a lock on it. So the kernel says which
 * are alive: after a `send` is killed, the next one finds its directory unlocked and removes it.
 */
import { unless } from "../base/errors.ts";
import {
  chunksOfAsync,
  makeDirectories,
  removeTree,
  syncAncestorsAsync,
  syncAsync,
  syncPathAsync,
  withFileAsync,
  withLock,
  writeFully,
} from "../base/io.ts";
import { COPY_CHUNK_BYTES, MAX_BUNDLE_STORE_BYTES } from "../base/limits.ts";
import { ProblemError } from "../base/problems.ts";
import type { Files, Lock } from "../base/seams.ts";
import { encode } from "../base/text.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { MANIFEST, type Manifest, MANIFEST_FORMAT } from "./manifest.ts";
import { bundlesPath, listBundle } from "./open_bundle.ts";
import { pinnedBundles } from "./pins.ts";
import {
  AttachError,
  type FileAccess,
  openSource,
  type SourceFile,
  type Sources,
} from "./sources.ts";

/** Pins a published bundle until something else does. */
export interface Pin {
  bundle: string;
  release(): void;
}

const BUNDLE_NAME = /^[0-9a-f]{64}$/;
/** In a bundle, an empty file whose mtime is its last use. */
const USED = "used";
/** In a staging directory, an empty file whose name has the bundle that it became. */
const PIN = "pin-";

/** Copies the files into a bundle, durably. On any failure it leaves nothing behind. */
export async function preserve(
  state: StateDirectory,
  access: FileAccess,
  sources: Sources,
  maxBytes: number = MAX_BUNDLE_STORE_BYTES,
): Promise<Pin> {
  const { seams } = state;
  const { files, hash, random } = seams;
  const store = bundlesPath(state);
  const staging = `${store}/staging/${random.hex(8)}-${sources.bytes}`;
  await state.change(() => makeDirectories(files, store));
  await syncAncestorsAsync(files, store);
  const lock = await withLock(
    seams,
    store,
    () => reserve(state, staging, sources.bytes, maxBytes),
  );
  const release = (): void => {
    try {
      removeTree(files, staging);
    } finally {
      lock.release();
    }
  };

  try {
    const draft = `${staging}/draft`;
    files.makeDirectory(draft);
    const members: Manifest["members"] = [];
    for (const source of sources.files) members.push(await copyIn(state, access, source, draft));
    const { scope } = access;
    const manifest: Manifest = { format: MANIFEST_FORMAT, scope, sources: sources.named, members };
    const text = encode(JSON.stringify(manifest) + "\n");
    const bundle = hash.sha256(text);
    await writeDraft(files, `${draft}/${MANIFEST}`, [text]);
    await syncPathAsync(files, draft);
    await withLock(seams, store, async () => {
      const path = `${store}/${bundle}`;
      if (!await isSound(state, bundle)) {
        discard(state, bundle);
        files.rename(draft, path);
      }
      for (const mark of [`${path}/${USED}`, `${staging}/${PIN}${bundle}`]) {
        files.open(mark, "create").close();
      }
      removeTree(files, draft);
      // The winner of a race may have been killed before this line, so the loser does it too.
      await syncPathAsync(files, store);
    });
    return { bundle, release };
  } catch (error) {
    release();
    throw error;
  }
}

/** Removes what dead copiers left. Gives the bytes that live ones reserved, and their bundles. */
function sweep(state: StateDirectory): { bytes: number; pins: string[] } {
  const { files } = state.seams;
  const directory = `${bundlesPath(state)}/staging`;
  const live = { bytes: 0, pins: [] as string[] };
  for (const name of unless("ENOENT", () => files.names(directory)) ?? []) {
    const path = `${directory}/${name}`;
    unless("ENOENT", () => {
      const lock = files.tryLock(path);
      lock?.release();
      if (lock) return removeTree(files, path);
      // Once it is published, its bytes count as the bundle's and not twice.
      const pin = files.names(path).find((entry) => entry.startsWith(PIN));
      if (pin) live.pins.push(pin.slice(PIN.length));
      else live.bytes += Number(name.split("-")[1]);
    });
  }
  return live;
}

/** For any pass, so that a killed `send` is cleaned up after even if none follows. */
export async function sweepStore(state: StateDirectory): Promise<void> {
  const { files } = state.seams;
  const staging = `${bundlesPath(state)}/staging`;
  if (files.stat(staging) === null || files.names(staging).length === 0) return;
  await withLock(state.seams, bundlesPath(state), () => sweep(state));
}

/** Evicts the bundles that were used longest ago until `bytes` fit, and makes `staging`. */
function reserve(state: StateDirectory, staging: string, bytes: number, maxBytes: number): Lock {
  const { files } = state.seams;
  const store = bundlesPath(state);
  const live = sweep(state);
  const stored = files.names(store).filter((name) => BUNDLE_NAME.test(name)).map((id) =>
    usageOf(state, id)
  );
  let excess = stored.reduce((sum, bundle) => sum + bundle.bytes, live.bytes + bytes) - maxBytes;
  if (excess > 0) {
    const pinned = new Set([...live.pins, ...pinnedBundles(state)]);
    const unused = stored.filter(({ id }) => !pinned.has(id)).sort((a, b) => a.usedMs - b.usedMs);
    if (unused.reduce((sum, bundle) => sum + bundle.bytes, 0) < excess) {
      const cause = `Files that are still needed leave no room under ${maxBytes} bytes`;
      throw new ProblemError(store, "bundles_full", cause);
    }
    for (let oldest; excess > 0 && (oldest = unused.shift()); excess -= oldest.bytes) {
      discard(state, oldest.id);
    }
  }
  unless("EEXIST", () => files.makeDirectory(`${store}/staging`));
  files.makeDirectory(staging);
  return files.tryLock(staging)!;
}

function usageOf(state: StateDirectory, id: string): { id: string; bytes: number; usedMs: number } {
  const { files } = state.seams;
  const path = `${bundlesPath(state)}/${id}`;
  const stats = files.names(path).flatMap((name) => files.stat(`${path}/${name}`) ?? []);
  return {
    id,
    bytes: stats.reduce((sum, { size }) => sum + size, 0),
    usedMs: stats.reduce((latest, { mtimeMs }) => Math.max(latest, mtimeMs), 0),
  };
}

/** Out of sight first, so that a crash never leaves half a bundle under its name. */
function discard(state: StateDirectory, id: string): void {
  const { files, random } = state.seams;
  const aside = `${bundlesPath(state)}/staging/${random.hex(8)}-0`;
  unless("ENOENT", () => files.rename(`${bundlesPath(state)}/${id}`, aside));
  removeTree(files, aside);
}

async function isSound(state: StateDirectory, id: string): Promise<boolean> {
  const { files, hash } = state.seams;
  try {
    for (const { blob, size, sha256 } of listBundle(state, id, () => {})) {
      const digest = hash.sha256Stream();
      await withFileAsync(files.open(blob, "read"), async (file) => {
        for await (const chunk of chunksOfAsync(file, bufferFor(size))) digest.update(chunk);
      });
      if (digest.digest() !== sha256) return false;
    }
    return true;
  } catch (error) {
    if (error instanceof AttachError) return false;
    throw error;
  }
}

function bufferFor(size: number): Uint8Array {
  return new Uint8Array(Math.min(COPY_CHUNK_BYTES, size + 1));
}

async function writeDraft(
  files: Files,
  path: string,
  parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  await withFileAsync(files.open(path, "create"), async (file) => {
    let size = 0;
    for await (const part of parts) {
      writeFully(file, part, size);
      size += part.length;
    }
    await syncAsync(file);
  });
}

/** Takes exactly the listed size, hashing as it goes, and fails if the source changes. */
async function copyIn(
  state: StateDirectory,
  access: FileAccess,
  { member, source, path, stat: listed }: SourceFile,
  draft: string,
): Promise<Manifest["members"][number]> {
  const { files, hash } = state.seams;
  const file = openSource(access, path);
  const digest = hash.sha256Stream();
  const check = (isRight: boolean): void => {
    if (!isRight) throw new AttachError("unattachable", `${path} changed while it was copied`);
  };
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let size = 0;
    for await (const chunk of chunksOfAsync(file, bufferFor(listed.size))) {
      check((size += chunk.length) <= listed.size);
      digest.update(chunk);
      yield chunk;
    }
    const { id, mtimeMs } = file.stat();
    check(size === listed.size && id === listed.id && mtimeMs === listed.mtimeMs);
  }
  try {
    check(file.stat().id === listed.id);
    await writeDraft(files, `${draft}/part`, chunks());
  } finally {
    file.close();
  }
  const sha256 = digest.digest();
  files.rename(`${draft}/part`, `${draft}/${sha256}`);
  return { path: member, size: listed.size, sha256, source };
}
