/** Answers questions about the content of listed files. A file that fails is put on hold. */
import { FINGERPRINT_BYTES, MTIME_GRAIN_MS, QUIET_FILE_SECONDS } from "../limits.ts";
import { problem } from "../problems.ts";
import type { Stat } from "../seams.ts";
import { type Content, fingerprint, openContent, readBefore, readHead } from "./content.ts";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import { holdFor, type SpoolFile } from "./listing.ts";
import type { Spool } from "./spool.ts";

export interface Measure {
  size: number;
  head: Uint8Array;
}

export function stampOf(stat: Stat): string {
  return `${stat.size}:${stat.mtimeMs}`;
}

export class Examiner {
  /** False while no file has had to be opened. */
  hasLooked = false;

  readonly #spool: Spool;
  readonly #startedMs: number;
  readonly #measures = new Map<SpoolFile, Measure>();

  constructor(spool: Spool) {
    this.#spool = spool;
    this.#startedMs = spool.seams.clock.nowMs();
  }

  /** From the descriptor, and remembered: this is where the pass will end the file. */
  async measure(file: SpoolFile): Promise<Measure | null> {
    return this.#measures.get(file) ?? await this.#measureNow(file);
  }

  /** Of a file that has been measured. */
  measured(file: SpoolFile): Measure {
    return this.#measures.get(file)!;
  }

  /** For a file that has no entry yet, and may have grown. A whole gzip cannot have. */
  measureAgain(file: SpoolFile): Promise<Measure | null> {
    return file.role === "gzip" ? this.measure(file) : this.#measureNow(file);
  }

  #measureNow(file: SpoolFile): Promise<Measure | null> {
    return this.#look(file, async (content) => {
      file.stat = content.file.stat();
      const head = await readHead(content);
      const size = file.role === "gzip" ? await content.measure() : file.stat.size;
      if (size === null) {
        file.hold = Math.abs(this.#startedMs - file.stat.mtimeMs) < QUIET_FILE_SECONDS * 1000
          ? "unfinished_gzip"
          : problem(
            `${this.#spool.directory}/${file.name}`,
            "unreadable",
            "It is not a whole gzip",
          );
        return null;
      }
      this.#measures.set(file, { size, head });
      return { size, head };
    });
  }

  /** Of the file's first `bytes` as they are now; null if it has fewer. */
  print(file: SpoolFile, bytes: number): Promise<Fingerprint | null> {
    return this.#look(file, async (content) => {
      const head = await readHead(content);
      const upTo = bytes <= head.length
        ? head.subarray(0, bytes)
        : await readBefore(content, bytes);
      return upTo && fingerprint(this.#spool.seams.hash, bytes, head, upTo);
    });
  }

  /** Whether a NUL is among the bytes that the fingerprint covers. */
  hasHoleIn(file: SpoolFile, { bytes }: Fingerprint): Promise<boolean | null> {
    return this.#look(file, async (content) => {
      const parts = [
        (await readHead(content)).subarray(0, bytes),
        await readBefore(content, bytes),
      ];
      return parts.some((part) => part?.includes(0));
    });
  }

  bytesAt(file: SpoolFile, position: number, length: number): Promise<Uint8Array | null> {
    return this.#look(file, (content) => content.read(new Uint8Array(length), position));
  }

  async matches(file: SpoolFile, print: Fingerprint): Promise<boolean> {
    return await this.measure(file) !== null &&
      (await this.print(file, print.bytes))?.hash === print.hash;
  }

  /** The entry for a measured file, going on from `last` or starting at 0. */
  entryFor(file: SpoolFile, last: CursorEntry | null): CursorEntry {
    const { size, head } = this.measured(file);
    const headBytes = Math.min(head.length, FINGERPRINT_BYTES);
    const mayChangeUnseen = Math.abs(this.#startedMs - file.stat.mtimeMs) < MTIME_GRAIN_MS;
    return {
      offset: 0,
      readAt: Math.min(file.stat.birthMs ?? Infinity, file.stat.mtimeMs) / 1000,
      ...last,
      print: last?.offset ? last.print : fingerprint(this.#spool.seams.hash, headBytes, head, head),
      name: file.name,
      id: file.stat.id,
      stamp: mayChangeUnseen ? "" : stampOf(file.stat),
      size,
    };
  }

  async #look<T>(file: SpoolFile, use: (content: Content) => Promise<T>): Promise<T | null> {
    if (file.hold) return null;
    this.hasLooked = true;
    let content: Content | null = null;
    try {
      content = openContent(this.#spool, file);
      if (content) return await use(content);
      file.hold = "changed";
    } catch (error) {
      file.hold = holdFor(this.#spool, file.name, error);
    } finally {
      await content?.close();
    }
    return null;
  }
}
