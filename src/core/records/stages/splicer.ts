/** Splices fields into a record that lacks them, and leaves every other byte alone. */
import type { ByteWriter } from "../../base/json/byte_writer.ts";
import { FieldTree } from "../../base/json/field_tree.ts";
import { skipColon, skipSpace, skipString, skipValue } from "../../base/json/skip.ts";
import { encode } from "../../base/text.ts";

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** One field, and what was found out about it in the present record. */
interface Slot {
  /** Each part of its path, as `"name":`. */
  names: Uint8Array[];
  /** For each other field, how many parts the two start with in common. */
  shared: number[];
  /** The record has it, or has something that is no object in its way. */
  isTaken: boolean;
  /** The end of the last member of the innermost object on its path. */
  at: number;
  /** How many parts of its path lead to that object. */
  depth: number;
}

export class Splicer {
  readonly #tree: FieldTree;
  readonly #slots: Slot[];
  /** As given, except that `a.x` and `a.y` are side by side, to share their `a`. */
  readonly #order: number[];

  /** None of the fields is inside another. */
  constructor(fields: readonly string[]) {
    const paths = fields.map((field) => field.split("."));
    this.#tree = FieldTree.of(fields);
    this.#slots = paths.map((path) => ({
      names: path.map((name) => encode(`${JSON.stringify(name)}:`)),
      shared: paths.map((other) => path.findIndex((name, i) => name !== other[i])),
      isTaken: false,
      at: 0,
      depth: 0,
    }));
    const firstSharing = (field: number, parts: number): number =>
      this.#slots[field]!.shared.findIndex((count, other) => other === field || count >= parts);
    this.#order = [...fields.keys()].sort((a, b) => {
      const parts = this.#slots[a]!.shared[b]! + 1;
      return firstSharing(a, parts) - firstSharing(b, parts);
    });
  }

  /** Whether the last record got that field. */
  wasAdded(field: number): boolean {
    return !this.#slots[field]!.isTaken;
  }

  /** Writes the record at `json[start, end)` to `out`. `putValue` writes a field's value there. */
  splice(
    json: Uint8Array,
    start: number,
    end: number,
    out: ByteWriter,
    putValue: (field: number) => void,
  ): void {
    const isObject = json[start] === OPEN_OBJECT;
    for (const slot of this.#slots) {
      slot.isTaken = !isObject;
      slot.at = -1;
    }
    if (isObject) this.#place(json, start, this.#tree);
    let from = start;
    for (let at; (at = this.#placeAfter(from)) < end; from = at) {
      out.put(json, from, at);
      this.#putMembers(at, json[at - 1] === OPEN_OBJECT, out, putValue);
    }
    out.put(json, from, end);
  }

  /** Looks for the fields in the object at `start`, and gives its end. */
  #place(json: Uint8Array, start: number, tree: FieldTree): number {
    const slots = this.#slots;
    let last = start + 1;
    let at = skipSpace(json, last);
    while (json[at] === QUOTE) {
      const nameEnd = skipString(json, at);
      const branch = tree.branchAt(json, at, nameEnd);
      const value = skipColon(json, nameEnd);
      const below = json[value] === OPEN_OBJECT ? branch?.below : null;
      last = below ? this.#place(json, value, below) : skipValue(json, value);
      if (branch) { for (const index of branch.ends) slots[index]!.isTaken = true; }
      if (branch?.below && !below) {
        for (const { index } of branch.below.rests) slots[index]!.isTaken = true;
      }
      at = skipSpace(json, last);
      if (json[at] === COMMA) at = skipSpace(json, at + 1);
    }
    for (const { index, parts } of tree.rests) {
      const slot = slots[index]!;
      // An object inside this one comes first. Of two with one name, a parser keeps the later.
      if (slot.at > start) continue;
      slot.at = last;
      slot.depth = slot.names.length - parts.length;
    }
    return at + 1;
  }

  #placeAfter(from: number): number {
    let next = 2 ** 30 - 1;
    for (const { isTaken, at } of this.#slots) if (!isTaken && at > from && at < next) next = at;
    return next;
  }

  #putMembers(
    at: number,
    isFirst: boolean,
    out: ByteWriter,
    putValue: (field: number) => void,
  ): void {
    let previous: Slot | null = null;
    for (const field of this.#order) {
      const slot = this.#slots[field]!;
      if (slot.isTaken || slot.at !== at) continue;
      const open = previous ? previous.shared[field]! : slot.depth;
      if (previous) closeTo(out, previous, open);
      if (previous || !isFirst) out.putByte(COMMA);
      for (let part = open; part < slot.names.length; part++) {
        if (part > open) out.putByte(OPEN_OBJECT);
        out.put(slot.names[part]!);
      }
      putValue(field);
      previous = slot;
    }
    if (previous) closeTo(out, previous, previous.depth);
  }
}

/** Closes the objects that were opened for a field, all but the outer `depth`. */
function closeTo(out: ByteWriter, { names }: Slot, depth: number): void {
  for (let open = names.length - 1; open > depth; open--) out.putByte(CLOSE_OBJECT);
}
