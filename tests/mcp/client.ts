/** The SDK's own client, on the shipped program. */
import { assert, assertEquals } from "@std/assert";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { SPOOLBOX } from "../support/sandbox.ts";

/** Starts `spoolbox mcp SPOOL ARGS…`. */
export async function connect(box, ...args) {
  const [command, ...words] = [...SPOOLBOX, "mcp", box.spool, ...args];
  const env = Deno.env.toObject();
  const transport = new StdioClientTransport({ command, args: words, env, stderr: "ignore" });
  const client = new Client({ name: "test", version: "1" });
  const closed = new Promise((resolve) => client.onclose = resolve);
  // `client.close()` leaves a timer running, which the sanitizer would report.
  const kill = () => transport.pid && (Deno.kill(transport.pid, "SIGKILL"), closed);
  box.defer(kill);
  await client.connect(transport);

  const raw = async (name, given = {}) => {
    const { content: [{ text }], isError = false } = await client.callTool({
      name,
      arguments: given,
    });
    return { text, isError };
  };
  return {
    client,
    pid: transport.pid,
    kill,
    raw,
    /** The result of a call that must succeed. */
    async call(name, given) {
      const { text, isError } = await raw(name, given);
      assert(!isError, text);
      return JSON.parse(text);
    },
    /** The message of a call that must be refused with that code. */
    async refused(code, name, given) {
      const { text, isError } = await raw(name, given);
      const what = `${name} ${JSON.stringify(given)?.slice(0, 200)}: ${text}`;
      assertEquals([isError, JSON.parse(text).error?.code], [true, code], what);
      return JSON.parse(text).error.message;
    },
  };
}
