import { messageOf, usageError } from "../base/errors.ts";
import { escapeControls } from "../base/text.ts";
import { compilePattern } from "./stages/condition.ts";
import { FORMATS } from "./inputs/formats.ts";
import type { LineRules } from "./line_framer.ts";
import type { InputOptions } from "./inputs/options.ts";
import { Secrets } from "./inputs/secrets.ts";

/** Null for JSON Lines. */
export function lineRules(
  { input = "jsonl", multiline }: InputOptions,
  dropKeys: readonly string[] = [],
): LineRules | null {
  if (input === "jsonl") {
    if (multiline === undefined) return null;
    throw usageError("--multiline joins lines of text. Add --input text, docker or cri.");
  }
  return {
    format: FORMATS[input](),
    multiline: multiline === undefined ? null : continuation(multiline),
    secrets: dropKeys.length > 0 ? new Secrets(dropKeys) : null,
  };
}

function continuation(source: string): RegExp {
  if (source === "") throw usageError("--multiline is empty. For indented lines, write '^\\s'.");
  const fault = faultIn(source);
  if (fault === null) return compilePattern(source);

  // The engine names no place. What is unterminated starts just after the longest sound start.
  const faults = Array.from({ length: source.length + 1 }, (_, n) => faultIn(source.slice(0, n)));
  const place = Math.max(faults.lastIndexOf(null) + 1, faults.indexOf(fault));
  throw usageError(
    `--multiline ${escapeControls(source)}: at character ${place}, this is not a regular ` +
      `expression of JavaScript's (${fault}). Mend it; for indented lines, write '^\\s'.`,
  );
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
