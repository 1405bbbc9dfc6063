/**
 * Moves JSON Lines records from a spool directory to HTTP, a command, a file, a broker or a
 * function. Each record is delivered, waiting, or parked with its bytes and a reason, and nothing
 * that may have arrived is sent again unless you say that is safe.
 *
 * @module
 */
export * from "./src/library/commands.ts";
export type { DrainOptions } from "./src/library/drain.ts";
export type { Sendable } from "./src/library/record_text.ts";
export * from "./src/core/mod.ts";
export { host } from "./src/host/mod.ts";

export type { Target } from "./src/destinations/mod.ts";
export type { Answer, Deliver, Delivery } from "./src/destinations/function.ts";
export type { DestinationOptions } from "./src/destinations/options.ts";
export type {
  Attachment,
  Destination,
  FilePosition,
  Outcome,
  Refusal,
  Request,
} from "./src/core/destination.ts";

export type {
  ClaimedRecord,
  ClaimSettings,
  CompleteOptions,
  CompleteReport,
  Lease,
} from "./src/core/passes/agent.ts";
export type { DrainProgress, DrainSettings } from "./src/core/passes/drain.ts";
export type { InspectOptions } from "./src/core/passes/inspect.ts";
export type { ClaimReport, InspectReport } from "./src/core/passes/inspect_report.ts";
export type {
  KeyReport,
  LookUpOptions,
  ParkedPage,
  ParkedRecord,
} from "./src/core/passes/look_up.ts";
export type { ReleaseOptions, ReleaseReport } from "./src/core/passes/release.ts";
export type { RecoverOptions, RecoverReport } from "./src/core/passes/repair.ts";
export type { ResolveOptions, ResolveReport } from "./src/core/passes/resolve.ts";
export type { Deleting } from "./src/core/passes/housekeeping.ts";
export type { ListOptions, RemoveOptions, RouteSummary } from "./src/core/passes/routes.ts";
export type { ScopeSummary } from "./src/core/passes/scopes.ts";
export type { SendOptions } from "./src/core/passes/send.ts";
export type { ReadingOptions } from "./src/core/passes/take_in.ts";
export type { PassReport } from "./src/core/passes/tally.ts";
export type { ScopeOptions, ScopeReport } from "./src/core/scope/registry.ts";
export type { SendingOptions } from "./src/core/sending/options.ts";
export type { From, RouteOptions } from "./src/core/state/open.ts";
