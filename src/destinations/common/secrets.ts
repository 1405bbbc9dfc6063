/** Keeps users' text as text in headers, and secrets out of what is kept and shown. */
import { decodeBase64, encodeBase64 } from "@std/encoding/base64";
import { encodeHex } from "@std/encoding/hex";
import { decode, encode } from "../../core/base/text.ts";
import { asWritten, unescaped } from "./escapes.ts";

/** Shorter ones would be found by chance in any text. */
const MIN_SECRET_LENGTH = 4;
const MIN_WORD_LENGTH = 7;
/** A server may quote only a part, such as a token's start. A part this long is hidden. */
const PIECE_LENGTH = 8;
/** Enough for a URL inside a URL, quoted in JSON. */
const MAX_ESCAPE_LAYERS = 3;

/** Percent-encodes whatever a header cannot hold, and `%` itself. */
export function headerSafe(text: string): string {
  return /^[!-$&-~]*$/.test(text) ? text : text.replace(/[^!-$&-~]+/gu, encodeURIComponent);
}

/**
 * Servers echo what they were sent, in 404 pages and in errors. This hides each of `secrets`, and
 * each longer word or piece of one, in such text: in any letter case, however it is escaped, and in
 * base64 or hex.
 */
export function redactor(secrets: readonly string[]): (text: string) => string {
  let pieces: Set<string> | undefined;
  let openings: Set<number> | undefined;
  return (text) => {
    pieces ??= new Set(formsOf(secrets).map(lowerCase).flatMap(piecesOf));
    openings ??= new Set([...pieces].map((piece) => openingAt(piece, 0)));
    if (pieces.size === 0) return text;
    if (!/[%\\&]/.test(text) && placesIn(lowerCase(text), pieces, openings).length === 0) {
      return text;
    }
    const isHidden = new Uint8Array(text.length);
    let layer = asWritten(text);
    for (
      let depth = 0, last = "";
      depth <= MAX_ESCAPE_LAYERS && layer.text !== last;
      depth++, layer = unescaped(layer)
    ) {
      last = layer.text;
      for (const [from, to] of placesIn(lowerCase(layer.text), pieces, openings)) {
        isHidden.fill(1, layer.starts[from], layer.starts[to]);
      }
    }
    let shown = "";
    for (let at = 0; at < text.length; at++) {
      if (!isHidden[at]) shown += text[at];
      else if (!isHidden[at - 1]) shown += "[hidden]";
    }
    return shown;
  };
}

/** Where the pieces stand. Every reply to a record with an id comes here, so few strings are made. */
function placesIn(
  text: string,
  pieces: ReadonlySet<string>,
  openings: ReadonlySet<number>,
): [from: number, to: number][] {
  const places: [number, number][] = [];
  for (let from = 0; from + MIN_SECRET_LENGTH <= text.length; from++) {
    if (!openings.has(openingAt(text, from))) continue;
    const last = Math.min(from + PIECE_LENGTH, text.length);
    for (let to = from + MIN_SECRET_LENGTH; to <= last; to++) {
      if (pieces.has(text.slice(from, to))) places.push([from, to]);
    }
  }
  return places;
}

/** A small number for the characters that even the shortest secret has. */
function openingAt(text: string, start: number): number {
  let sum = 0;
  for (let at = start; at < start + MIN_SECRET_LENGTH; at++) {
    sum = sum << 7 | text.charCodeAt(at) & 0x7f;
  }
  return sum;
}

/** Every character keeps its place: İ, which would become two, is left as it is. */
function lowerCase(text: string): string {
  return text.replace(/[^İ]+/g, (run) => run.toLowerCase());
}

function piecesOf(form: string): string[] {
  const length = Math.max(1, form.length - PIECE_LENGTH + 1);
  return Array.from({ length }, (_, at) => form.slice(at, at + PIECE_LENGTH));
}

function formsOf(secrets: readonly string[]): string[] {
  const whole = [...secrets, ...secrets.flatMap(basicLogin)]
    .flatMap((secret) => [secret, unescaped(asWritten(secret)).text]);
  const words = whole.flatMap((secret) => secret.split(/[\s/?&;,:@"]|=(?=[^=])/));
  const plain = [
    ...whole.filter(({ length }) => length >= MIN_SECRET_LENGTH),
    ...words.filter(({ length }) => length >= MIN_WORD_LENGTH),
  ];
  const encoded = plain.flatMap((secret) => [encodeHex(secret), ...inBase64(secret)])
    .filter(({ length }) => length >= MIN_WORD_LENGTH);
  // A form writes a space as +, and whoever reads one takes a + for a space.
  const inForms = plain.flatMap((s) => [s.replaceAll(" ", "+"), s.replaceAll("+", " ")]);
  return [...plain, ...inForms, ...encoded];
}

/** The user and the password inside the value of an Authorization header. */
function basicLogin(secret: string): string[] {
  const encoded = /^Basic +((?:[A-Z\d+/]{4})*(?:[A-Z\d+/]{2}==|[A-Z\d+/]{3}=)?)$/i.exec(secret)
    ?.[1];
  if (!encoded) return [];
  const login = decode(decodeBase64(encoded));
  return [login, login.slice(login.indexOf(":") + 1)];
}

/** Inside longer text it may start at any of three places in a group, in either alphabet. */
function inBase64(secret: string): string[] {
  return [0, 1, 2].flatMap((before) => {
    const bytes = encode(" ".repeat(before) + secret);
    // The characters at each end also hold bits of its neighbours.
    const own = encodeBase64(bytes)
      .slice(Math.ceil(before * 4 / 3), Math.floor(bytes.length * 4 / 3));
    return [own, own.replaceAll("+", "-").replaceAll("/", "_")];
  });
}
