export const MAX_PID = 2 ** 31 - 1;

/**
 * The most generous reading of a claim's `pid`: what Python's `int()` makes of it, if that is in
 * range. It may only block a takeover, so reading too much into a field is the safe mistake.
 */
export function candidatePid(field: unknown): number | null {
  const value = typeof field === "string"
    ? readDecimal(field)
    : typeof field === "number" || typeof field === "boolean"
    ? Math.trunc(Number(field))
    : 0;
  return value >= 1 && value <= MAX_PID ? value : null;
}

/** Gives 0 for what is not a number. */
function readDecimal(text: string): number {
  let value = 0;
  let after: "start" | "sign" | "digit" | "end" = "start";
  for (const character of text) {
    if (/\p{Nd}/u.test(character) && after !== "end") {
      value = value * 10 + digitValue(character.codePointAt(0)!);
      after = "digit";
    } else if (/\p{White_Space}/u.test(character) && after !== "sign") {
      if (after === "digit") after = "end";
    } else if (character === "+" ? after === "start" : character === "_" && after === "digit") {
      after = "sign";
    } else {
      return 0;
    }
  }
  return after === "sign" ? 0 : value;
}

/** Unicode keeps each script's digits in a run from 0 to 9; some runs follow one another. */
function digitValue(codePoint: number): number {
  let first = codePoint;
  while (/\p{Nd}/u.test(String.fromCodePoint(first - 1))) first--;
  return (codePoint - first) % 10;
}
