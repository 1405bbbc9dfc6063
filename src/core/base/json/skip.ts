/** Steps over JSON that has passed the scanner. It checks nothing, which makes it faster. */

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** Setting this bit turns `[` into `{`, and `]` into `}`. */
const TO_BRACE = 0x20;

export function skipSpace(json: Uint8Array, start: number): number {
  let at = start;
  while (json[at]! <= 0x20) at++;
  return at;
}

/** 1 for each byte that neither ends a string nor starts an escape. */
const IN_STRING = new Uint8Array(256).fill(1);
IN_STRING[QUOTE] = IN_STRING[BACKSLASH] = 0;

/** The end of the string whose opening quote is at `start`. */
export function skipString(json: Uint8Array, start: number): number {
  for (let at = start + 1;; at += 2) {
    while (IN_STRING[json[at]!] === 1) at++;
    if (json[at] !== BACKSLASH) return at + 1;
  }
}

/** From the end of a member's name to the start of its value. */
export function skipColon(json: Uint8Array, nameEnd: number): number {
  return skipSpace(json, skipSpace(json, nameEnd) + 1);
}

/** 1 for each byte of a number, `true`, `false` or `null`. */
const IN_WORD = new Uint8Array(256).fill(1, 0x21);
IN_WORD[COMMA] = IN_WORD[CLOSE_OBJECT] = IN_WORD[CLOSE_OBJECT - TO_BRACE] = 0;

/** The end of the value that begins at `start`. */
export function skipValue(json: Uint8Array, start: number): number {
  const first = json[start]!;
  if (first === QUOTE) return skipString(json, start);
  if ((first | TO_BRACE) === OPEN_OBJECT) return skipContainer(json, start);
  let at = start + 1;
  while (IN_WORD[json[at]!] === 1) at++;
  return at;
}

function skipContainer(json: Uint8Array, start: number): number {
  let at = start + 1;
  for (let depth = 1; depth > 0 && at < json.length;) {
    const byte = json[at]!;
    at = byte === QUOTE ? skipString(json, at) : at + 1;
    if ((byte | TO_BRACE) === OPEN_OBJECT) depth++;
    else if ((byte | TO_BRACE) === CLOSE_OBJECT) depth--;
  }
  return at;
}
