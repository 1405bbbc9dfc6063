/** A FIELD, as every option writes it: `a.b.c`. */
import { findMember, MemberName } from "./members.ts";
import type { JsonScanner } from "./scanner.ts";

/** A member whose own name has the dots, as `log.level` often does, is tried first. */
export class Field {
  readonly text: string;
  readonly #whole: MemberName;
  /** Each way to split it into a member and the rest, the longest member first. */
  readonly #splits: { member: MemberName; rest: Field }[] = [];

  constructor(text: string, known: Map<string, Field> = new Map()) {
    this.text = text;
    this.#whole = new MemberName(text);
    known.set(text, this);
    for (let dot = text.lastIndexOf("."); dot > 0; dot = text.lastIndexOf(".", dot - 1)) {
      const after = text.slice(dot + 1);
      const rest = known.get(after) ?? new Field(after, known);
      this.#splits.push({ member: new MemberName(text.slice(0, dot)), rest });
    }
  }

  /** Its value as written, in JSON that has passed the scanner; null if it is not there. */
  find(scanner: JsonScanner, json: Uint8Array): Uint8Array | null {
    const whole = findMember(scanner, json, this.#whole);
    if (whole) return whole;
    for (const { member, rest } of this.#splits) {
      const inner = findMember(scanner, json, member);
      const found = inner && rest.find(scanner, inner);
      if (found) return found;
    }
    return null;
  }
}

/**
 * The rest of a sentence about text that is in another tool's syntax, or null. Such a field would
 * match nothing, and `--drop-key .token` would send every token.
 */
export function fieldFault(text: string): string | null {
  if (text.includes(",")) return "names one field, so it takes no comma.";
  const plain = text.trim()
    .replace(/^#?\/.*/s, (pointer) => pointer.replace(/^#/, "").replaceAll("/", "."))
    .replace(/\[\s*(["'])(.*?)\1\s*\]|(?:^|\.)(["'])(.*?)\3(?=\.|$)/g, ".$2$4")
    .replace(/\s*[\\?]?\.\s*/g, ".")
    .replace(/\[[-\d:*]*\](?=[.[])|\[[-\d:*]+\]$|\.\d+(?=\.|$)/g, "")
    .replace(/^(\$|\*+)?\.+|\.+$/g, "");
  if (plain.includes("*") || plain === "") return "takes no pattern. Write a name, or a.b.c.";
  if (plain === text) return null;
  return `is written a.b.c, with no index, quotes or spaces around. Did you mean ${plain}?`;
}
