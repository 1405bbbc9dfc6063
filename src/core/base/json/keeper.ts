/** Removes all but some fields from JSON that has passed the scanner, leaving other bytes alone. */
import { ByteWriter } from "./byte_writer.ts";
import { FieldTree } from "./field_tree.ts";
import { isOpener } from "./scanner.ts";
import { skipColon, skipSpace, skipString, skipValue } from "./skip.ts";

const COMMA = 0x2c;
const OPEN_OBJECT = 0x7b;

/** Whether keeping these keeps all of `field`, as keeping `meta` keeps `meta.id`. */
export function keepsField(kept: readonly string[], field: string): boolean {
  return kept.some((name) => `${field}.`.startsWith(`${name}.`));
}

/**
 * Keeps each FIELD, from the top and in its own letter case. It goes through arrays: `a.b` makes
 * `{"a":[{"b":1}]}` of `{"a":[{"b":1,"c":2},3],"A":4}`.
 */
export class MemberKeeper {
  /** Whether the last record had any of the fields. `{"a":{"c":1}}` has no `a.b`. */
  hadField = false;

  readonly #tree: FieldTree;
  readonly #out = new ByteWriter();

  constructor(fields: readonly string[]) {
    this.#tree = FieldTree.of(fields);
  }

  /** Gives `json` itself if it has nothing else; otherwise a copy, good until the next call. */
  keep(json: Uint8Array): Uint8Array {
    this.hadField = false;
    if (!isOpener(json[0])) return json;
    this.#out.length = 0;
    this.#copyContainer(json, 0, this.#tree);
    return this.#out.length === json.length ? json : this.#out.written();
  }

  /** Copies what is kept of the object or array at `start`, and gives its end. */
  #copyContainer(json: Uint8Array, start: number, tree: FieldTree): number {
    const out = this.#out;
    const isObject = json[start] === OPEN_OBJECT;
    // In ASCII each closer is two after its opener.
    const closer = json[start]! + 2;
    let at = skipSpace(json, start + 1);
    out.put(json, start, json[at] === closer ? at : start + 1);
    const empty = out.length;
    // An item reaches from one comma to the next, so it takes its own spaces along.
    for (let from = start + 1; at < json.length && json[at] !== closer; from = at + 1) {
      let value = skipSpace(json, from);
      let isWhole = false;
      let below: FieldTree | null = tree;
      if (isObject) {
        const nameEnd = skipString(json, value);
        const branch = tree.branchAt(json, value, nameEnd);
        isWhole = branch !== null && branch.ends.length > 0;
        below = branch?.below ?? null;
        value = skipColon(json, nameEnd);
      }
      if (!isWhole && !(below && isOpener(json[value]))) {
        at = skipSpace(json, skipValue(json, value));
        continue;
      }
      this.hadField ||= isWhole;
      if (out.length > empty) out.putByte(COMMA);
      if (!isWhole) out.put(json, from, value);
      const end = isWhole ? skipValue(json, value) : this.#copyContainer(json, value, below!);
      at = skipSpace(json, end);
      out.put(json, isWhole ? from : end, at);
    }
    out.putByte(closer);
    return at + 1;
  }
}
