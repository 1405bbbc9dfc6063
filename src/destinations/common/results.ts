/** From what a destination said to a result that is small, and free of secrets. */
import { DELIVERED, type Outcome } from "../../core/base/destination.ts";
import { MAX_RESULT_BYTES } from "../../core/base/limits.ts";
import { encode } from "../../core/base/text.ts";
import { fitResult, isJson, mapLiterals } from "../../core/base/json/result_text.ts";

/** A member such as `"access_token": "…"`, up to its value. */
const CREDENTIAL =
  /((?:token|secret|password|authorization|cookie|api[_-]?key)"\s*:\s*)"[^"\\]*(?:\\.[^"\\]*)*"?/gi;

export function deliveredWith(said: string, redact: (text: string) => string): Outcome {
  if (said === "") return DELIVERED;
  // More than is kept, since half a secret, cut at that length, could not be found and hidden.
  const text = fitResult(said, 2 * MAX_RESULT_BYTES);
  const hidden = redact(text);
  const result = hidden !== text && isJson(encode(text))
    ? mapLiterals(text, (literal) => hideIn(literal, redact))
    : hidden;
  return { kind: "delivered", result: fitResult(result) };
}

/** A server may hand out a secret of its own, which no redactor has been told of. */
export function withoutCredentials(said: string): string {
  return said.replace(CREDENTIAL, '$1"[hidden]"');
}

/** It stays JSON: Telegram's reply has the bot's id, a number with which its token starts. */
function hideIn(literal: string, redact: (text: string) => string): string {
  const text: string = literal[0] === '"' ? JSON.parse(literal) : literal;
  const hidden = redact(text);
  return hidden === text ? literal : JSON.stringify(hidden);
}
