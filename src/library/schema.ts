/** Schemas, as the check that the core applies to each record. */

/** A zod schema, or anything else with its `safeParse`. */
export interface Schema {
  /** Judges a value. What it makes of it is not used: records are sent as they were written. */
  safeParse(value: unknown): {
    success: boolean;
    error?: { issues: readonly { path: readonly PropertyKey[]; message: string }[] } | undefined;
  };
}

export function checkWith(
  schema: Schema | undefined,
): ((value: unknown) => string | null) | undefined {
  return schema && ((value) => {
    const { success, error } = schema.safeParse(value);
    if (success) return null;
    const faults = error?.issues.slice(0, 3)
      .map(({ path, message }) => `${path.map(String).join(".") || "The record"}: ${message}`);
    return faults?.join("; ") || "It does not fit the schema";
  });
}
