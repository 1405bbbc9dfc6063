/** Which of a batch's results may be kept and shown, given the keys that its route removes. */
import { MemberDropper } from "../../base/json/dropper.ts";
import { lineAt } from "../../base/lines_buffer.ts";
import { decode, encode } from "../../base/text.ts";
import { Secrets } from "../../records/inputs/secrets.ts";
import { removalStage, removesAny } from "../../records/stages/removal.ts";
import { addedIn, type NumberedBatch } from "../batches/batch.ts";
import type { Ledger } from "../batches/ledger.ts";
import type { Route } from "../route/route.ts";
import { isJson, resultScanner } from "../../base/json/result_text.ts";

/**
 * A reply may quote its record anywhere, so the result of one that went with a key which is now
 * removed is withheld whole. Any other loses the members that `--drop-key` names.
 */
export function resultsIn(
  route: Route,
  batch: NumberedBatch,
  ledger: Ledger,
): (index: number) => string | undefined {
  if (ledger.results.size === 0) return () => undefined;
  const { reading } = route.readSettings();
  if (!removesAny(reading)) return (index) => ledger.results.get(index);
  const { dropKeys = [], keepKeys } = reading;
  const addedTo = addedIn(batch);
  const added = new Set([...ledger.results.keys()].flatMap((index) => addedTo(index) ?? []));
  const remove = removalStage(resultScanner, {
    dropKeys,
    keepKeys: keepKeys && [...keepKeys, ...added],
  });
  const dropper = new MemberDropper(resultScanner, dropKeys);
  const secrets = new Secrets({ dropKeys });
  return (index) => {
    const result = ledger.results.get(index);
    if (result === undefined) return undefined;
    // A batch that someone holds is rewritten only once it is free.
    const written = lineAt(batch.lines, index);
    const record = { written, line: written };
    remove(record);
    if (record.line.length < written.length) return undefined;
    const bytes = encode(result);
    if (isJson(bytes)) return decode(dropper.drop(bytes));
    return secrets.riskIn(bytes, false, false) === null ? result : undefined;
  };
}
