/** Undoes the escapes of URLs, JSON and HTML, and remembers where each character came from. */

export interface Layer {
  text: string;
  /** Where each UTF-16 unit starts in the first text; one more element holds that text's length. */
  starts: number[];
}

const NAMED: Record<string, string> = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  sol: "/",
  plus: "+",
  equals: "=",
};
const ESCAPE = new RegExp(
  [
    // One character of UTF-8: its first byte says how many follow.
    /%[0-7][\da-f]|%[cd][\da-f]%[\da-f]{2}|%e[\da-f](?:%[\da-f]{2}){2}|%f[0-4](?:%[\da-f]{2}){3}/,
    /\\u[\da-f]{4}|\\x[\da-f]{2}|\\[\\/"']/,
    /&#x[\da-f]{1,5};|&#\d{1,6};|&[a-z]{2,6};/,
  ].map(({ source }) => source).join("|"),
  "gi",
);

/** Text with a stray `%` is taken as it stands. */
export function percentDecoded(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => new URLSearchParams(`x=${run}`).get("x")!);
}

export function asWritten(text: string): Layer {
  return { text, starts: Array.from({ length: text.length + 1 }, (_, at) => at) };
}

/** Takes off one layer of escapes. */
export function unescaped({ text, starts }: Layer): Layer {
  const next: Layer = { text: "", starts: [] };
  let at = 0;
  const keepUpTo = (end: number): void => {
    next.text += text.slice(at, end);
    while (at < end) next.starts.push(starts[at++]!);
  };
  for (const { 0: escape, index } of text.matchAll(ESCAPE)) {
    const character = characterOf(escape);
    if (character === undefined) continue;
    keepUpTo(index);
    next.text += character;
    next.starts.push(...Array<number>(character.length).fill(starts[index]!));
    at += escape.length;
  }
  keepUpTo(text.length + 1);
  return next;
}

function characterOf(escape: string): string | undefined {
  if (escape[0] === "%") return percentDecoded(escape);
  const hex = /^(?:\\[ux]|&#x)([\da-f]+)/i.exec(escape)?.[1];
  if (hex) return String.fromCodePoint(parseInt(hex, 16));
  if (escape[0] === "\\") return escape[1];
  return escape[1] === "#"
    ? String.fromCodePoint(parseInt(escape.slice(2)))
    : NAMED[escape.slice(1, -1)];
}
