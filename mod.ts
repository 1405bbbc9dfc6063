/**
 * Moves JSON Lines records from a spool directory to HTTP, a command, a file, a broker or a
 * function. Each record is delivered, waiting, or parked with its bytes and a reason, and nothing
 * that may have arrived is sent again unless you say that is safe.
 *
 * @module
 */
export * from "./src/library/commands.ts";
export { open, type OpenOptions, type RunOptions, type Spool } from "./src/library/open.ts";
export type { RunReport } from "./src/library/follow/follower.ts";
export type { DrainOptions } from "./src/library/drain.ts";
export type { Sendable } from "./src/library/record_text.ts";
export * from "./src/core/mod.ts";
export { host } from "./src/host/mod.ts";

export type { DestinationOptions, Target } from "./src/destinations/mod.ts";
export type { CommandOptions } from "./src/destinations/command.ts";
export type { SharedOptions } from "./src/destinations/common/options.ts";
export type { HttpOptions } from "./src/destinations/http/options.ts";
export type { PostgresOptions } from "./src/destinations/postgres/options.ts";
export type { Endpoint, Endpoints } from "./src/destinations/endpoints.ts";
export type { Answer, Deliver, Delivery, Said } from "./src/destinations/function.ts";
export type {
  Attachment,
  Destination,
  FilePosition,
  Origin,
  Outcome,
  Refusal,
  Request,
  Result,
} from "./src/core/base/destination.ts";

export type { ClaimedRecord, ClaimSettings, Lease } from "./src/core/commands/claim/claim.ts";
export type { CompleteOptions, CompleteReport } from "./src/core/commands/claim/complete.ts";
export type { DrainProgress, DrainSettings } from "./src/core/commands/drain/drain.ts";
export type { InspectOptions } from "./src/core/commands/inspect/inspect.ts";
export type {
  BackoffReport,
  ClaimReport,
  InspectReport,
  PartitionReport,
} from "./src/core/commands/inspect/inspect_report.ts";
export type {
  KeyReport,
  LookUpOptions,
  ParkedOptions,
  ParkedPage,
  ParkedRecord,
  StreamOptions,
} from "./src/core/commands/inspect/look_up.ts";
export type { ParkedCause } from "./src/core/store/causes.ts";
export type { ReleaseOptions, ReleaseReport } from "./src/core/commands/release.ts";
export type { RecoverOptions, RecoverReport } from "./src/core/commands/recover/recover.ts";
export type { Replaced } from "./src/core/commands/resolve/replace.ts";
export type {
  ResolveOptions as ResolveSettings,
  ResolveReport,
} from "./src/core/commands/resolve/resolve.ts";
export type { Deleting } from "./src/core/protocol/housekeeping.ts";
export type { ListOptions, RemoveOptions, RouteSummary } from "./src/core/commands/route.ts";
export type { ScopeSummary } from "./src/core/commands/scope.ts";
export type { SendOptions } from "./src/core/commands/send.ts";
export type { ReadingOptions } from "./src/core/protocol/take_in.ts";
export type { PassReport } from "./src/core/protocol/tally.ts";
export type { ScopeOptions, ScopeReport } from "./src/core/attach/scopes.ts";
export type { SendingOptions } from "./src/core/delivery/options.ts";
export type { From, RouteOptions } from "./src/core/store/open.ts";
export type { StateOptions } from "./src/core/store/route/directory.ts";
