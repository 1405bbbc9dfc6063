/** Why a file cannot be read as text, and where. */
import { SpoolboxError } from "../../base/errors.ts";
import { characterStart, decode, encode, NEWLINE } from "../../base/text.ts";

const UTF_16 = "is UTF-16. Convert it with `iconv -f UTF-16 -t UTF-8`.";
const SIGNATURES: readonly [start: number[], cause: string][] = [
  [[0x1f, 0x8b], "is compressed with gzip. Unpack it with `gunzip --keep`, and read that."],
  [[0x28, 0xb5, 0x2f, 0xfd], "is compressed with zstd. Unpack it with `unzstd`, and read that."],
  [[0xfd, 0x37, 0x7a, 0x58], "is compressed with xz. Unpack it with `unxz --keep`, and read that."],
  [[0xff, 0xfe], UTF_16],
  [[0xfe, 0xff], UTF_16],
];

/** Throws if the start of a file shows that none of it is text. */
export function checkHead(path: string, head: Uint8Array): void {
  const known = SIGNATURES.find(([start]) => start.every((byte, at) => head[at] === byte));
  if (known) throw new SpoolboxError("binary", `${path} is not UTF-8 from byte 0: it ${known[1]}`);
  // A NUL further on is only a hole, as a power cut leaves in a log.
  const nul = head.subarray(0, head.indexOf(NEWLINE) + 1 || undefined).indexOf(0);
  if (nul >= 0) {
    throw new SpoolboxError("binary", `${path} is not text: byte ${nul} is NUL. Convert it first.`);
  }
}

/** The text of the bytes that start at `offset` in the file. Throws unless they are UTF-8. */
export function exactText(path: string, bytes: Uint8Array, offset: number): string {
  const text = decode(bytes);
  if (!text.includes("\ufffd")) return text;
  const again = encode(text);
  const differs = again.findIndex((byte, at) => byte !== bytes[at]);
  if (differs < 0) return text;
  const bad = offset + characterStart(again, differs);
  throw new SpoolboxError(
    "binary",
    `${path} is not UTF-8 at byte ${bad}. Convert it with iconv, or pass a later --offset.`,
  );
}
