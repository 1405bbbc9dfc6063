/** Several FIELDs, arranged to be looked for in one walk over a record. */
import { groupBy } from "../group_by.ts";
import { MemberName } from "./members.ts";

/** What is left of one of the fields, below some member. */
interface Rest {
  /** Its place in the list of fields. */
  index: number;
  parts: readonly string[];
}

/** A member that matters. For `a.b`, those are `a.b`, where it ends, and `a`, with `b` below. */
export interface Branch {
  name: MemberName;
  /** The fields that are this member. */
  ends: number[];
  /** The fields that are inside it. */
  below: FieldTree | null;
}

export class FieldTree {
  readonly rests: readonly Rest[];
  readonly #branches: Branch[];

  static of(fields: readonly string[]): FieldTree {
    return new FieldTree(fields.map((field, index) => ({ index, parts: field.split(".") })));
  }

  /** @param known Trees that exist already: `a.b.c.d` has many ways to arrive at `d`. */
  private constructor(rests: readonly Rest[], known: Map<string, FieldTree> = new Map()) {
    this.rests = rests;
    known.set(JSON.stringify(rests), this);
    const splits = rests.flatMap(({ index, parts }) =>
      parts.map((_, i) => (
        { name: parts.slice(0, i + 1).join("."), rest: { index, parts: parts.slice(i + 1) } }
      ))
    );
    this.#branches = [...groupBy(splits, ({ name }) => name)].map(([name, group]) => {
      const all = group.map(({ rest }) => rest);
      const inner = all.filter(({ parts }) => parts.length > 0);
      return {
        name: new MemberName(name),
        ends: all.filter(({ parts }) => parts.length === 0).map(({ index }) => index),
        below: inner.length === 0
          ? null
          : known.get(JSON.stringify(inner)) ?? new FieldTree(inner, known),
      };
    });
  }

  /** The branch for the quoted name at `json[start, end)`. */
  branchAt(json: Uint8Array, start: number, end: number): Branch | null {
    for (const branch of this.#branches) if (branch.name.isAt(json, start, end)) return branch;
    return null;
  }
}
