/** Layers of options as one: a config's top, its route and the command line; or `open` and `run`. */
import { SpoolboxError } from "../core/base/errors.ts";
import { keepsField } from "../core/base/json/keeper.ts";
import { addedField } from "../core/records/stages/addition.ts";

type Values = Record<string, unknown>;

/**
 * The later layer wins. But if its `drop-key` or `where` replaced the others, more would be sent.
 *
 * @param base What the earlier layers are called in a refusal.
 */
export function mergeLayers(layers: readonly Values[], base: "the config" | "open"): Values {
  const merged: Values = Object.assign({}, ...layers);
  const listsOf = (key: string): string[][] => layers.map((layer) => layer[key] as string[] ?? []);
  for (const key of ["dropKeys", "where"]) {
    if (merged[key]) merged[key] = [...new Set(listsOf(key).flat())];
  }
  let allowed: string[] | undefined;
  for (const list of layers.map((layer) => layer.keepKeys as string[] | undefined)) {
    const wider = list?.find((key) => allowed && !keepsField(allowed, key));
    if (wider !== undefined) {
      throw new SpoolboxError(
        base === "open" ? "usage" : "config",
        `keep-key ${wider} would send what ${base} holds back, since that keeps only ` +
          `${allowed!.join(", ")}. Name it there too, or give each route a list of its own.`,
      );
    }
    allowed = list ?? allowed;
  }
  if (merged.add) {
    merged.add = listsOf("add").reduce((earlier, later) => [
      ...earlier.filter((text) => !later.map(addedField).includes(addedField(text))),
      ...later,
    ]);
  }
  return merged;
}
