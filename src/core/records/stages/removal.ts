/** `--keep-key` and `--drop-key`. */
import { usageError } from "../../base/errors.ts";
import { dropsField, MemberDropper } from "../../base/json/dropper.ts";
import { keepsField, MemberKeeper } from "../../base/json/keeper.ts";
import type { JsonScanner } from "../../base/json/scanner.ts";
import type { Stage } from "./stage.ts";
import type { Needs } from "./where.ts";

export interface Removal {
  dropKeys?: readonly string[] | undefined;
  keepKeys?: readonly string[] | undefined;
}

export function removesAny({ dropKeys = [], keepKeys }: Removal): boolean {
  return dropKeys.length > 0 || keepKeys !== undefined;
}

export const EMPTIED = {
  reason: "no_field",
  detail: "It has none of the fields that --keep-key names",
} as const;

/** What some record must have had before the list is trusted, in words. */
export function needOfKept(keepKeys: readonly string[]): string {
  return `the --keep-key field ${[...new Set(keepKeys)].sort().join(" or ")}`;
}

export function removalStage(
  scanner: JsonScanner,
  { dropKeys = [], keepKeys }: Removal,
  needs: Needs = new Map(),
): Stage {
  if (keepKeys?.length === 0) {
    throw usageError("The list for --keep-key is empty. Name a field, or leave the option out.");
  }
  const keeper = keepKeys && new MemberKeeper(keepKeys);
  const dropper = dropKeys.length > 0 ? new MemberDropper(scanner, dropKeys) : null;
  const need = needOfKept(keepKeys ?? []);
  return (record) => {
    const { length } = record.line;
    if (keeper) record.line = keeper.keep(record.line);
    if (keeper && !needs.get(need)) needs.set(need, keeper.hadField);
    const isEmptied = record.line.length < length && !keeper?.hadField;
    if (dropper) record.line = dropper.drop(record.line);
    return isEmptied ? EMPTIED : "keep";
  };
}

/** An id, a partition and the path of an attached file are kept in the state. */
export function checkRemoval(
  options: Removal & { [K in "idField" | "partitionField" | "attachField"]?: string | undefined },
): void {
  const { idField, partitionField, attachField } = options;
  if (idField !== undefined) refuseToRemove("--id-field", idField, options);
  if (partitionField !== undefined) refuseToRemove("--partition-field", partitionField, options);
  if (attachField !== undefined) refuseToRemove("--attach-field", attachField, options);
}

function refuseToRemove(option: string, field: string, removal: Removal): void {
  const { dropKeys = [], keepKeys } = removal;
  const would = `${option} would keep the value of ${field}.`;
  const name = dropKeys.find((name) => dropsField(name, field));
  if (name !== undefined) throw usageError(`${would} Take ${name} out of --drop-key.`);
  if (keepKeys && !keepsField(keepKeys, field)) {
    throw usageError(`${would} Pass --keep-key ${field} too.`);
  }
}
