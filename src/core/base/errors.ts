/** A refusal that the caller can act on. Its message ends in what to do. */
export class SpoolboxError extends Error {
  /** Always `SpoolboxError`. */
  override readonly name = "SpoolboxError";
  /** A stable word for programs, such as `usage` or `stale_token`. */
  readonly code: string;
  /** 2 for a wrong call or configuration, 1 for anything else that needs a person. */
  readonly exitStatus: 1 | 2;

  /** Makes one; most are wrong calls. */
  constructor(code: string, message: string, exitStatus: 1 | 2 = 2) {
    super(message);
    this.code = code;
    this.exitStatus = exitStatus;
  }
}

export function usageError(message: string): SpoolboxError {
  return new SpoolboxError("usage", message);
}

/** A broken invariant is a bug. Stopping is safe, since the protocol allows a crash anywhere. */
export function assert(holds: boolean, invariant: string): asserts holds {
  if (!holds) throw new Error(`A bug in spoolbox: expected that ${invariant}`);
}

/** The errno name of a failed system call; null for anything else, which is a refusal or a bug. */
export function errnoOf(error: unknown): string | null {
  const code = error instanceof Error && "code" in error ? error.code : null;
  return typeof code === "string" && /^E[A-Z0-9]+$/.test(code) ? code : null;
}

export function isDiskFull(error: unknown): boolean {
  return errnoOf(error) === "ENOSPC" || errnoOf(error) === "EDQUOT";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs `action`, giving null if it fails with that errno, or with one of those. */
export function unless<T>(errnos: string | readonly string[], action: () => T): T | null {
  try {
    return action();
  } catch (error) {
    if ([errnos].flat().includes(errnoOf(error) ?? "")) return null;
    throw error;
  }
}
