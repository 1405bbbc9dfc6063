import { mcpCommand } from "../../mcp/command.ts";
import type { Command } from "../input/command.ts";
import { claimCommand } from "./claim.ts";
import { completeCommand } from "./complete.ts";
import { drainCommand } from "./drain.ts";
import { inspectCommand } from "./inspect.ts";
import { readCommand } from "./read.ts";
import { recoverCommand } from "./recover.ts";
import { releaseCommand } from "./release.ts";
import { resolveCommand } from "./resolve.ts";
import { routeCommand } from "./route.ts";
import { scopeCommand } from "./scope.ts";
import { sendCommand } from "./send.ts";

export const COMMANDS: readonly Command[] = [
  drainCommand,
  recoverCommand,
  inspectCommand,
  resolveCommand,
  releaseCommand,
  sendCommand,
  claimCommand,
  completeCommand,
  readCommand,
  mcpCommand,
  scopeCommand,
  routeCommand,
];
