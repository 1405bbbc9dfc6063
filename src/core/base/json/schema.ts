/** Checks a record against a schema, and says what is wrong without giving a dropped value away. */
import { MAX_ISSUE_BYTES, MAX_ISSUES_SHOWN } from "../limits.ts";
import { clip } from "../text.ts";

const HIDDEN = "It does not fit, and the cause is hidden since it may show a dropped value";

/** One way in which a value does not fit. */
export interface SchemaIssue {
  /** The names and indexes that lead to the place. */
  path: readonly PropertyKey[];
  /** What is wrong there. */
  message: string;
}

/** A zod schema, or anything else with its `safeParse`. */
export interface Schema {
  /** Judges a value. What it makes of it is not used: records are sent as they were written. */
  safeParse(value: unknown): {
    success: boolean;
    error?: { issues: readonly SchemaIssue[] } | undefined;
  };
  /** True if its messages are made from the schema alone, and never from the value. */
  readonly quotesNoValues?: boolean | undefined;
}

/**
 * Says what is wrong with a record as it was written, or gives null. If keys were dropped from it,
 * `kept` gives what is left.
 */
export type Check = (written: unknown, kept?: () => unknown) => string | null;

/** @param hidesNames Whether the name of a member that was removed may be a secret too. */
export function checkWith(schema: Schema | undefined, hidesNames = false): Check | undefined {
  return schema && ((written, kept) => {
    const { success, error } = schema.safeParse(written);
    if (success) return null;
    const issues = error?.issues.slice(0, MAX_ISSUES_SHOWN) ?? [];
    const shown = kept ? withoutSecrets(schema, issues, written, kept(), hidesNames) : issues;
    const texts = new Set(shown.map((issue) => clip(describe(issue), MAX_ISSUE_BYTES)));
    return [...texts].join("; ") || "It does not fit the schema";
  });
}

function describe({ path, message }: SchemaIssue): string {
  return `${path.map(String).join(".") || "The record"}: ${message}`;
}

/**
 * A refinement of the whole record may say "bad token abc123", so an issue's place proves nothing.
 * An issue is safe if the schema also finds it in the record that has lost its dropped values.
 */
function withoutSecrets(
  schema: Schema,
  issues: readonly SchemaIssue[],
  written: unknown,
  kept: unknown,
  hidesNames: boolean,
): SchemaIssue[] {
  const safe = new Set((schema.quotesNoValues ? issues : issuesIn(schema, kept)).map(describe));
  return issues.map((issue) => {
    const steps = stepsWithin(kept, issue.path);
    const entersDropped = stepsWithin(written, issue.path) > steps;
    if (!entersDropped && safe.has(describe(issue))) return issue;
    // A name that `--drop-key` gives is no secret. The names below it are.
    const shown = entersDropped && !hidesNames ? steps + 1 : steps;
    return { path: issue.path.slice(0, shown), message: HIDDEN };
  });
}

function issuesIn(schema: Schema, kept: unknown): readonly SchemaIssue[] {
  try {
    return schema.safeParse(kept).error?.issues ?? [];
  } catch {
    // A refinement may count on the key that is gone. Then no issue is known to be safe.
    return [];
  }
}

/** How many steps of the path lead to something that the value has. */
function stepsWithin(value: unknown, path: readonly PropertyKey[]): number {
  let inner = value;
  for (const [steps, step] of path.entries()) {
    if (typeof inner !== "object" || inner === null || !Object.hasOwn(inner, step)) return steps;
    inner = Reflect.get(inner, step);
  }
  return path.length;
}
