import { assertEquals } from "@std/assert";
import { follow, page } from "../support/docs.ts";
import { serve } from "../support/server.ts";

export const section = (heading) =>
  page("docs/recipes.md").split(/^## /m).find((text) => text.startsWith(heading));

/** Moves each path under /var, /etc and /run into the sandbox. */
export const relocated = (box, text) =>
  text.replace(/(?<![\w.])\/(var|etc|run)\//g, `${box.path}$&`);

const servers = new WeakMap();

/** Runs a recipe in the sandbox. It must succeed and say nothing. Gives the records that arrived. */
export async function tick(box, text) {
  if (!servers.has(box)) servers.set(box, serve(box));
  const server = servers.get(box);
  server.requests.length = 0;
  const script = "```sh\nexec 2>&1\n```\n" + relocated(box, text);
  const { output } = await follow(box, script, { URL: server.url });
  assertEquals(output.replace(/^spoolbox: created .*\n/, ""), "");
  return server.records.map((record) => JSON.parse(record));
}
