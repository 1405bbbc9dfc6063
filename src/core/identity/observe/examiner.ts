/** Answers questions about the content of listed files. A file that fails is put on hold. */
import {
  FINGERPRINT_BYTES,
  MTIME_GRAIN_MS,
  OPENING_LINES,
  PROOF_LINES,
  QUIET_FILE_SECONDS,
} from "../../base/limits.ts";
import { problem } from "../../base/problems.ts";
import type { Stat } from "../../base/seams.ts";
import {
  type Content,
  type Fingerprint,
  fingerprint,
  openContent,
  printOf,
  readHead,
} from "../../files/content.ts";
import { holdFor, type SpoolFile } from "../../files/listing.ts";
import type { CursorEntry, Remembered } from "../cursor.ts";
import type { Likeness, Seen } from "../facts.ts";
import { compareLines, type Comparison, likenessOf } from "../lines/comparison.ts";
import type { KnownSpool } from "../lines/memory.ts";
import { scanOpening } from "../lines/scan.ts";

export interface Measure {
  size: number;
  head: Uint8Array;
  /** NULs follow its content, as in a log whose room is allocated in advance. */
  isPadded: boolean;
}

export function stampOf(stat: Stat): string {
  return `${stat.size}:${stat.mtimeMs}`;
}

export class Examiner {
  /** False while no file has had to be opened. */
  hasLooked = false;

  readonly #spool: KnownSpool;
  readonly #startedMs: number;
  readonly #measures = new Map<SpoolFile, Measure>();
  /** Only the last is kept, since each may take tens of megabytes. */
  #last: { file: SpoolFile; logs: readonly Remembered[]; found: Comparison } | null = null;

  constructor(spool: KnownSpool) {
    this.#spool = spool;
    this.#startedMs = spool.seams.clock.nowMs();
  }

  /** From the descriptor, and remembered: this is where the pass will end the file. */
  async measure(file: SpoolFile): Promise<Measure | null> {
    return this.#measures.get(file) ?? await this.#look(file, async (content) => {
      file.stat = content.file.stat();
      const head = await readHead(content);
      const size = await content.measure(file.stat.size);
      if (size === null) {
        const path = `${this.#spool.directory}/${file.name}`;
        file.hold = Math.abs(this.#startedMs - file.stat.mtimeMs) < QUIET_FILE_SECONDS * 1000
          ? "unfinished_gzip"
          : problem(path, "unreadable", `It is not a whole ${content.compression} file`);
        return null;
      }
      const isPadded = !content.compression && size < file.stat.size;
      this.#measures.set(file, { size, head: head.subarray(0, size), isPadded });
      return this.#measures.get(file)!;
    });
  }

  measured(file: SpoolFile): Measure {
    return this.#measures.get(file) ?? { size: 0, head: new Uint8Array(), isPadded: false };
  }

  /** Its first KiB, without unpacking the rest. */
  async head(file: SpoolFile): Promise<Uint8Array | null> {
    return this.#measures.get(file)?.head ?? await this.#look(file, readHead);
  }

  /** Of the file's first `bytes` as they are now; null if it has fewer. */
  print(file: SpoolFile, bytes: number): Promise<Fingerprint | null> {
    return this.#look(file, (content) => printOf(this.#spool.seams.hash, content, bytes));
  }

  async hasPrint(file: SpoolFile, print: Fingerprint): Promise<boolean> {
    return (await this.print(file, print.bytes))?.hash === print.hash;
  }

  bytesAt(file: SpoolFile, position: number, length: number): Promise<Uint8Array | null> {
    return this.#look(file, (content) => content.read(new Uint8Array(length), position));
  }

  /** Null if those logs are not remembered. */
  async likeness({ file, size }: Seen, logs: readonly Remembered[]): Promise<Likeness | null> {
    this.#last = null;
    const found = await this.#look(file, (of) => compareLines(this.#spool, of, size, logs));
    this.#last = found && { file, logs, found };
    return found && likenessOf(found);
  }

  /** That comparison, if it was the last one made. */
  compared(file: SpoolFile, logs: readonly Remembered[]): Comparison | undefined {
    const last = this.#last;
    const isIt = last?.file === file && last.logs.length === logs.length &&
      last.logs.every((log, i) => log === logs[i]);
    return isIt ? last.found : undefined;
  }

  async variety(
    { file, size, links }: Seen,
  ): Promise<Pick<Seen, "isDistinct" | "hasRepeats" | "isUntimed">> {
    const wasText = links.some(({ entry }) => entry.lines?.isText);
    const opening = await this.#look(
      file,
      (of) => scanOpening(this.#spool, of, size, OPENING_LINES, wasText || this.#spool.isText),
    );
    const keys = Array.from(
      { length: opening?.hashes.count ?? 0 },
      (_, at) => opening!.hashes.key(at),
    );
    const once = keys.filter((key) => keys.indexOf(key) === keys.lastIndexOf(key)).length;
    return {
      isDistinct: once >= PROOF_LINES && !(wasText && opening?.isUntimed),
      hasRepeats: once < keys.length,
      isUntimed: opening?.isUntimed ?? false,
    };
  }

  /** What an entry notes of a measured file, for one that starts at 0. */
  sight(file: SpoolFile): Pick<CursorEntry, "id" | "stamp" | "size" | "writtenMs" | "print"> {
    const { size, head, isPadded } = this.measured(file);
    // A write through mmap, or one just after the last, may leave the mtime as it is.
    const mayChangeUnseen = isPadded ||
      Math.abs(this.#startedMs - file.stat.mtimeMs) < MTIME_GRAIN_MS;
    return {
      id: file.stat.id,
      stamp: mayChangeUnseen ? "" : stampOf(file.stat),
      size,
      writtenMs: file.stat.mtimeMs,
      print: fingerprint(
        this.#spool.seams.hash,
        Math.min(head.length, FINGERPRINT_BYTES),
        head,
        head,
      ),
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
