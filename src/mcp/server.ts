/** `spoolbox mcp`: the tools on the SDK's stdio transport. */
import process from "node:process";
import { Readable } from "node:stream";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import manifest from "../../deno.json" with { type: "json" };
import { host } from "../host/mod.ts";
import { describeTools } from "./arguments.ts";
import { log } from "./errors.ts";
import { exactMessages, MAX_MESSAGE_BYTES } from "./messages.ts";
import { type ServerOptions, Session } from "./session.ts";
import { callTool } from "./tools.ts";

/** Resolves once stdin has closed, and the calls that came before that have been answered. */
export async function serve(spool: string, options: ServerOptions, config?: string): Promise<void> {
  const session = new Session(spool, options, config);
  // Calls take turns, in the order they came. Side by side they would only poll for the same locks.
  let lastCall: Promise<unknown> = Promise.resolve();

  const newServer = (): Server => {
    const about = { name: "spoolbox", version: manifest.version };
    const server = new Server(about, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => ({ tools: describeTools(session.maxBytes) }));
    server.setRequestHandler("tools/call", ({ params }, { mcpReq: { signal } }) => {
      const call = lastCall.then(() => callTool(session, params.name, params.arguments, signal));
      lastCall = call;
      return call;
    });
    return server;
  };

  // The SDK answers nothing once its input has ended, so that end waits for the last answer.
  async function* input(): AsyncGenerator<Uint8Array> {
    yield* exactMessages(process.stdin);
    for (let awaited; awaited !== lastCall;) {
      await (awaited = lastCall);
      await host.clock.sleep(0);
    }
  }

  const limit = { maxBufferSize: MAX_MESSAGE_BYTES };
  const transport = new StdioServerTransport(Readable.from(input()), process.stdout, limit);
  serveStdio(newServer, { transport, onerror: ({ message }) => log(message) });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => resolve(onclose?.());
  });
  await lastCall;
}
