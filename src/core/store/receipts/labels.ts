/**
 * The destinations that a route's receipts name. A receipt holds only a number, its slot in this
 * list, in two characters that its line had to spare.
 */
import * as z from "zod/mini";
import { MAX_RECEIPT_LABELS, RECEIPT_SECONDS } from "../../base/limits.ts";
import { type Settings, shortName } from "../route/route.ts";

/** For a record that is not known to have been taken. */
export const NO_SLOT = 0;
/** For one that an agent took, or a destination whose label is not known. */
const UNNAMED_SLOT = parseInt("zz", 36);

export const LabelsSchema = z.array(
  z.object({ sentTo: z.string(), label: z.string(), usedAt: z.number() }),
);
export type Labels = z.infer<typeof LabelsSchema>;

export function labelIn(labels: Labels, slot: number): string | undefined {
  return labels[slot - 1]?.label;
}

/** Adds the destination if there is room. No slot is used again while a receipt may hold it. */
export function keepLabel(
  labels: Labels,
  bound: NonNullable<Settings["bound"]>,
  now: number,
): void {
  const sentTo = shortName(bound.hash);
  const at = [
    labels.findIndex((each) => each.sentTo === sentTo),
    labels.findIndex(({ usedAt }) => usedAt < now - RECEIPT_SECONDS),
    labels.length < MAX_RECEIPT_LABELS ? labels.length : -1,
  ].find((at) => at >= 0);
  if (at !== undefined) labels[at] = { sentTo, label: bound.label, usedAt: Math.ceil(now) };
}

/** @param sentTo As in a reservation. */
export function slotIn(labels: Labels, sentTo: string | undefined): number {
  return labels.findIndex((each) => each.sentTo === sentTo) + 1 || UNNAMED_SLOT;
}
