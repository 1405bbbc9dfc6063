/** `--keep-key` and `--drop-key`. */
import { usageError } from "../../base/errors.ts";
import { dropsField, MemberDropper } from "../../base/json/dropper.ts";
import { keepsField, MemberKeeper } from "../../base/json/keeper.ts";
import type { JsonScanner } from "../../base/json/scanner.ts";
import type { Stage } from "./stage.ts";

export interface Removal {
  dropKeys?: readonly string[] | undefined;
  keepKeys?: readonly string[] | undefined;
}

export function removesAny({ dropKeys = [], keepKeys }: Removal): boolean {
  return dropKeys.length > 0 || keepKeys !== undefined;
}

export function removalStage(scanner: JsonScanner, { dropKeys = [], keepKeys }: Removal): Stage {
  if (keepKeys?.length === 0) {
    throw usageError("The list for --keep-key is empty. Name a field, or leave the option out.");
  }
  const keeper = keepKeys && new MemberKeeper(keepKeys);
  const dropper = dropKeys.length > 0 ? new MemberDropper(scanner, dropKeys) : null;
  return (record) => {
    if (keeper) record.line = keeper.keep(record.line);
    if (dropper) record.line = dropper.drop(record.line);
    return "keep";
  };
}

/** An id, and the path of an attached file, are kept in the state. */
export function refuseToRemove(option: string, field: string, removal: Removal): void {
  const { dropKeys = [], keepKeys } = removal;
  const would = `${option} would keep the value of ${field}.`;
  const name = dropKeys.find((name) => dropsField(name, field));
  if (name !== undefined) throw usageError(`${would} Take ${name} out of --drop-key.`);
  if (keepKeys && !keepsField(keepKeys, field)) {
    throw usageError(`${would} Pass --keep-key ${field} too.`);
  }
}
