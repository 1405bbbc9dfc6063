/**
 * Prints a spool and its state as one JSON object, for tests/fixtures. Run it once for each new
 * format version, and never again for one that has been released. A directory is null, and a file
 * is its text or, in `lines/`, an object with its bytes in base64.
 */
import { encodeBase64 } from "@std/encoding/base64";
import { walkSync } from "@std/fs";
import { host, type Outcome, type Request, type Seams } from "../mod.ts";
import { claim } from "../src/core/commands/claim/claim.ts";
import { drain } from "../src/core/commands/drain/drain.ts";
import { resolve } from "../src/core/commands/resolve/resolve.ts";
import { Sender, sendLines } from "../src/core/commands/send.ts";
import { registerScope } from "../src/core/attach/scopes.ts";
import { encode } from "../src/core/base/text.ts";

const spool = "/tmp/spoolbox-fixture";
const seams: Seams = {
  ...host,
  users: { ...host.users, describe: () => "operator" },
  processes: { ...host.processes, bootId: () => "an earlier boot", namespace: () => "a namespace" },
};
const pass = (answer: (request: Request) => Outcome): Promise<unknown> =>
  drain(seams, spool, {
    identity: "function",
    label: "a function",
    send: answer,
    carriesFiles: true,
  }, { idField: "id" });
const append = (from: number, to: number, more = ""): void => {
  const lines = Array.from({ length: to - from }, (_, i) => `{"id":${from + i}}\n`);
  Deno.writeTextFileSync(`${spool}/a.jsonl`, lines.join("") + more, { append: true, mode: 0o600 });
};

const contentOf = (path: string): string | { base64: string } =>
  path.includes("/lines/")
    ? { base64: encodeBase64(Deno.readFileSync(path)) }
    : Deno.readTextFileSync(path);

const { files } = await registerScope(seams, spool, "task", {});
append(0, 140, "a bad line\n");
await pass(({ key }) =>
  key === "1" || key === "2" ? { kind: "rejected", detail: "no" } : { kind: "delivered" }
);
await resolve(seams, spool, { keys: ["2"], as: "discarded" });
append(140, 141);
await claim(seams, spool, { ownerPid: Deno.pid, idField: "id" });
Deno.writeTextFileSync(`${files}/note.txt`, "attached");
await sendLines(new Sender(seams, spool, { scope: "task", id: "reply", attach: ["note.txt"] }), [
  encode("{}\n"),
], () => {});
append(141, 143);
await pass(() => ({ kind: "unavailable", detail: "down" }));
append(143, 144);

const tree = [...walkSync(spool)].slice(1).sort((a, b) => a.path < b.path ? -1 : 1)
  .map((
    { path, isFile },
  ) => [path.slice(spool.length + 1), isFile ? contentOf(path) : null]);
console.log(JSON.stringify({ writtenAtMs: Date.now(), tree: Object.fromEntries(tree) }, null, 1));
Deno.removeSync(spool, { recursive: true });
