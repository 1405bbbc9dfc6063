/** The two files by which a command answers record by record. */
import * as z from "zod/mini";
import {
  type Outcome,
  OUTCOME_KINDS,
  type Request,
  type Result,
} from "../core/base/destination.ts";
import { errnoOf, messageOf } from "../core/base/errors.ts";
import { removeTree, withFile, writeFully } from "../core/base/io.ts";
import { findMember, MemberName } from "../core/base/json/members.ts";
import { MAX_OUTCOMES_BYTES, MiB } from "../core/base/limits.ts";
import { parseLine } from "../core/base/sealed.ts";
import { decode, encode } from "../core/base/text.ts";
import { resultScanner } from "../core/base/json/result_text.ts";
import { files } from "../host/files.ts";
import { deliveredWith } from "./common/results.ts";

const Line = z.object({
  key: z.string(),
  kind: z.enum(OUTCOME_KINDS),
  detail: z.nullish(z.string()),
});
const RESULT = new MemberName("result");

/** So that `read -r` gives a key whole, and `printf` can put it between quotes. */
function spelled(key: string): string {
  return key.replace(/[%"\\\p{Cc}\u2028\u2029]|^\s|\s$/gu, encodeURIComponent);
}

/** As it is written, since parsing would round an id of 19 digits. */
function resultIn(line: string): string {
  const found = findMember(resultScanner, encode(line), RESULT);
  const result = found ? decode(found) : "null";
  return result === "null" ? "" : result;
}

function unknown(detail: string): Outcome {
  return { kind: "unknown", detail };
}

export class OutcomeFiles {
  readonly #request: Request;
  #paths: { SPOOLBOX_KEYS: string; SPOOLBOX_OUTCOMES: string } | null = null;

  constructor(request: Request) {
    this.#request = request;
  }

  /** Gives the variables that name them. */
  make(): Record<string, string> {
    const stem = this.#request.scratchPath();
    const paths = { SPOOLBOX_KEYS: `${stem}.keys`, SPOOLBOX_OUTCOMES: `${stem}.outcomes` };
    this.#paths = paths;
    const text = encode(this.#keys().map(spelled).join("\n") + "\n");
    withFile(files, paths.SPOOLBOX_KEYS, "create", (file) => writeFully(file, text, null));
    files.open(paths.SPOOLBOX_OUTCOMES, "create").close();
    return paths;
  }

  /** @param exit What the exit status says, which may stand for the records that have no line. */
  read(exit: Outcome, redact: (text: string) => string): Result {
    const path = this.#paths!.SPOOLBOX_OUTCOMES;
    try {
      const stat = files.stat(path);
      if (stat?.kind !== "file") return unknown("It removed SPOOLBOX_OUTCOMES");
      if (stat.size === 0) return exit;
      return stat.size > MAX_OUTCOMES_BYTES
        ? unknown(`It wrote over ${MAX_OUTCOMES_BYTES / MiB} MiB to SPOOLBOX_OUTCOMES`)
        : resultOf(decode(files.readAll(path)), this.#keys(), exit, redact);
    } catch (error) {
      if (errnoOf(error) === null) throw error;
      return unknown(`SPOOLBOX_OUTCOMES cannot be read: ${messageOf(error)}`);
    }
  }

  remove(): void {
    for (const path of Object.values(this.#paths ?? {})) removeTree(files, path);
  }

  #keys(): string[] {
    return Array.from({ length: this.#request.count }, (_, i) => this.#request.keyOf(i));
  }
}

function resultOf(
  text: string,
  keys: readonly string[],
  exit: Outcome,
  redact: (text: string) => string,
): Result {
  // A key is also known as it stands, unless that is how another is spelled.
  const spellings = new Map(keys.map((key) => [key, key]));
  for (const key of keys) spellings.set(spelled(key), key);
  const said = new Map<string, Outcome>();
  let listsDeliveries = false;
  const lines = text.split("\n");
  for (const [at, written] of lines.entries()) {
    if (written.trim() === "") continue;
    const line = parseLine(written, Line);
    // A command that dies may leave half a line.
    if (!line && at === lines.length - 1 && exit.kind === "unknown") break;
    const key = line && spellings.get(line.key);
    if (!line || typeof key !== "string") {
      const fault = line ? "has a key that is not in SPOOLBOX_KEYS" : 'is not {"key", "kind"}';
      return unknown(`Line ${at + 1} of SPOOLBOX_OUTCOMES ${fault}: ${redact(written)}`);
    }
    const { kind, detail } = line;
    listsDeliveries ||= kind === "delivered";
    const before = said.get(key);
    if (!before) {
      said.set(
        key,
        kind === "delivered"
          ? deliveredWith(resultIn(written), redact)
          : { kind, detail: redact(detail ?? `The command said ${kind}`) },
      );
    } else if (before.kind !== kind) {
      said.set(key, unknown("Its lines in SPOOLBOX_OUTCOMES disagree"));
    }
  }

  const rest = said.size === 0 ? exit : unlisted(exit, listsDeliveries);
  // A conflict that is retried can share a request with the record whose id it has.
  const shared = new Set(keys.toSorted().filter((key, i, sorted) => key === sorted[i + 1]));
  return keys.map((key) =>
    said.has(key) && shared.has(key)
      ? unknown("Its line in SPOOLBOX_OUTCOMES may be about another record with the same key")
      : said.get(key) ?? rest
  );
}

/**
 * One that lists its deliveries, and exits 0 half-way down the list, has not delivered the rest.
 * One that lists only its failures, and exits 75 half-way down, has delivered some of them.
 */
function unlisted(exit: Outcome, listsDeliveries: boolean): Outcome {
  const noLine = "It has no line in SPOOLBOX_OUTCOMES, where";
  if (exit.kind === "delivered") {
    return listsDeliveries ? unknown(`${noLine} others are listed as delivered`) : exit;
  }
  return listsDeliveries || exit.kind === "unknown"
    ? exit
    : unknown(`${noLine} only failures are listed. ${exit.detail}`);
}
