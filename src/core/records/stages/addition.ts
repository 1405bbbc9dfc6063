/** Reads the `--add` options. */
import { usageError } from "../../base/errors.ts";
import { suggestion } from "../../base/suggestion.ts";
import { dropsField } from "../../base/json/dropper.ts";
import { fieldFault } from "../../base/json/field.ts";

const PLACEHOLDERS = ["hostname", "file", "key", "time"] as const;
export type Placeholder = typeof PLACEHOLDERS[number];

/** No record may be nested deeper under `--strict`. */
const MAX_PARTS = 32;

export interface Addition {
  field: string;
  value: ({ text: string } | Placeholder)[];
}

export function addedField(text: string): string {
  return text.split("=")[0]!;
}

export function parseAdditions(add: readonly string[], dropKeys: readonly string[]): Addition[] {
  const additions = add.map(parseAddition);
  for (const [i, { field }] of additions.entries()) {
    const other = additions.find((each, j) => j !== i && `${each.field}.`.startsWith(`${field}.`));
    if (other) throw usageError(`--add names both ${field} and ${other.field}. Keep one.`);
    const name = dropKeys.find((name) => dropsField(name, field));
    if (name !== undefined) {
      throw usageError(`--drop-key ${name} would remove --add ${field}. Add it by another name.`);
    }
  }
  return additions;
}

function parseAddition(text: string): Addition {
  const refuse = (at: number, why: string): never => {
    throw usageError(`--add '${text}', at character ${at + 1}: ${why}`);
  };
  const field = addedField(text);
  if (field === text || field === "") {
    refuse(field.length, "write FIELD=VALUE, as 'host={hostname}'.");
  }
  const fault = fieldFault(field);
  if (fault) refuse(0, `a FIELD ${fault}`);
  if (field.split(".").length > MAX_PARTS) {
    refuse(0, `write a FIELD of ${MAX_PARTS} parts at most.`);
  }

  const start = field.length + 1;
  const pieces = text.slice(start).matchAll(/\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+/g);
  const value = Array.from(pieces, ({ 0: piece, index }) => {
    if (piece === "{{" || piece === "}}") return { text: piece[0]! };
    if (!/^[{}]/.test(piece)) return { text: piece };
    const names = PLACEHOLDERS.map((name) => `{${name}}`);
    return PLACEHOLDERS[names.indexOf(piece)] ?? refuse(
      start + index,
      `${piece} is not one of ${names.join(", ")}.${suggestion(piece, names)} ` +
        "For a brace, write two.",
    );
  });
  return { field, value };
}
