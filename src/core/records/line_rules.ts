import { messageOf, usageError } from "../base/errors.ts";
import { escapeControls } from "../base/text.ts";
import { compilePattern } from "./stages/condition.ts";
import { FORMATS } from "./inputs/formats.ts";
import type { LineRules } from "./line_framer.ts";
import type { RecordOptions } from "./admission.ts";
import { secretsOf } from "./inputs/secrets.ts";

/** Null for JSON Lines. */
export function lineRules(
  options: RecordOptions,
): LineRules | null {
  const { input = "jsonl", multiline } = options;
  if (input === "jsonl") {
    if (multiline === undefined) return null;
    throw usageError("--multiline joins lines of text. Add --input text, docker or cri.");
  }
  return {
    format: FORMATS[input](),
    multiline: multiline === undefined ? null : continuation(multiline),
    secrets: secretsOf(options),
  };
}

function continuation(source: string): RegExp {
  if (source === "") throw usageError("--multiline is empty. For indented lines, write '^\\s'.");
  const refuse = (advice: string): never => {
    throw usageError(`--multiline ${escapeControls(source)}: ${advice}`);
  };
  const [, inner] = /^\/(.+)\/[dgimsuvy]*$/s.exec(source) ?? [];
  if (inner) {
    refuse(`leave out the slashes: '${escapeControls(inner)}'. To match a slash, start with \\/.`);
  }
  const fault = faultIn(source);
  if (fault === null) {
    const pattern = compilePattern(source);
    if (!matchesAll(pattern)) return pattern;
    refuse("every line matches, so a log would be one record. For indented lines, write '^\\s'.");
  }

  // The engine names no place. What is unterminated starts just after the longest sound start.
  const faults = Array.from({ length: source.length + 1 }, (_, n) => faultIn(source.slice(0, n)));
  const place = Math.max(faults.lastIndexOf(null) + 1, faults.indexOf(fault));
  return refuse(
    `at character ${place}, this is not a regular ` +
      `expression of JavaScript's (${fault}). Mend it; for indented lines, write '^\\s'.`,
  );
}

/** No sample can tell what `^(?!ERROR)` leaves out, though it matches even an empty line. */
function matchesAll(pattern: RegExp): boolean {
  const printable = Array.from({ length: 95 }, (_, n) => String.fromCharCode(0x20 + n));
  return !/\(\?<?!/.test(pattern.source) &&
    printable.every((char) => pattern.test(char) && pattern.test(`${char}1: a few words`));
}

function faultIn(source: string): string | null {
  try {
    compilePattern(source);
    return null;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return messageOf(error).split(": ").at(-1)!;
  }
}
