/** The files that options name: configs, schemas, headers, secrets, PEM and credentials. */
import { messageOf, usageError } from "../core/base/errors.ts";
import { suggestPath } from "../core/files/spool.ts";
import { nodeBuffer } from "./base/builtins.ts";
import { files } from "./files.ts";

/**
 * The text of one, less any byte order mark. An empty one is refused: a header file that a failed
 * script left empty would send records with no token.
 */
export function readOptionFile(option: string, path: string): string {
  const refuse = (cause: string): never => {
    throw usageError(`${option}: ${path} ${cause}`);
  };
  const bytes = readBytes(option, path);
  // With no mark, UTF-16 shows by the NUL in each ASCII character.
  const isWide = bytes[0] === 0xff && bytes[1] === 0xfe || bytes[0] === 0xfe && bytes[1] === 0xff ||
    (bytes[0] === 0) !== (bytes[1] === 0);
  if (isWide) refuse("is UTF-16. Save it as UTF-8.");
  if (bytes.includes(0)) refuse("is not text. Give it as text, in UTF-8.");
  const text = new TextDecoder().decode(bytes);
  // A comment in another encoding does no harm, but a changed password or pattern would.
  const isGarbled = /^(?!\s*#).*\ufffd/m.test(text) && !nodeBuffer().isUtf8(bytes);
  if (isGarbled) refuse("is not UTF-8. Save it as UTF-8.");
  if (text.trim() === "") refuse("is empty. Fill it in, or leave the option out.");
  return text;
}

function readBytes(option: string, path: string): Uint8Array {
  try {
    return files.readAll(path);
  } catch (error) {
    const kind = files.stat(path)?.kind;
    throw usageError(
      kind === undefined
        ? `${option}: there is no file ${path}.${suggestPath(files, path)}`
        : kind === "directory"
        ? `${option}: ${path} is a directory. Name a file.`
        : `${option}: ${messageOf(error)}. Make it readable.`,
    );
  }
}
