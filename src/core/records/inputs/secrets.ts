/** A key can be dropped only from a whole JSON object. Text that may hold one must go nowhere. */
import { decode } from "../../base/text.ts";

const QUOTE = 0x22;
const OPEN_OBJECT = 0x7b;

interface Removed {
  dropKeys?: readonly string[] | undefined;
  keepKeys?: readonly string[] | undefined;
}

/** Null if the route removes no field. */
export function secretsOf(removed: Removed): Secrets | null {
  return removed.dropKeys?.length || removed.keepKeys ? new Secrets(removed) : null;
}

export class Secrets {
  /** Then its copy in base64 must go too. */
  readonly dropsMessage: boolean;
  readonly #member: RegExp | null;
  readonly #keepsOnlySome: boolean;

  constructor({ dropKeys = [], keepKeys }: Removed) {
    const names = dropKeys.map((key) =>
      key.slice(key.lastIndexOf(".") + 1).replace(/[$()*+?[\\\]^{|}]/g, "\\$&")
    );
    this.#member = names.length === 0
      ? null
      : new RegExp(String.raw`[".](?:${names.join("|")})\\*"\s*:`, "i");
    this.#keepsOnlySome = keepKeys !== undefined;
    this.dropsMessage = dropKeys.some((key) => key.toLowerCase() === "message");
  }

  /**
   * Why the text must be parked, or null.
   *
   * @param isCut Its end never came, so it may stop inside a key, whose value would follow.
   * @param isRest It follows one that was cut.
   */
  riskIn(text: Uint8Array, isCut: boolean, isRest: boolean): string | null {
    if (isRest) return "It may be the rest of a line of JSON that was never finished";
    if (isCut && text.includes(OPEN_OBJECT)) return "The line was never finished";
    if (!text.includes(QUOTE)) return null;
    const decoded = decode(text);
    if (this.#keepsOnlySome && /\{\s*\\*"[^"]*"\s*:/.test(decoded)) {
      return "It holds fields that --keep-key may not name, but is not one JSON object";
    }
    return this.#member?.test(decoded)
      ? "It holds a key that --drop-key names, but is not one JSON object"
      : null;
  }
}
