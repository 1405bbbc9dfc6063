/** A command that answers record by record. */
import { assert, assertEquals } from "@std/assert";
import { drain, inspectKey, inspectParked } from "../../mod.ts";
import { exists, lines, scenario, until } from "../support/sandbox.ts";

const sh = (script) => ["sh", "-c", script];
const withIds = (ids) => ids.map((id) => JSON.stringify({ id }) + "\n").join("");
const line = (key, kind, more) => JSON.stringify({ key, kind, ...more }) + "\n";

scenario("a line decides for its record, and the exit status for the rest", async (box) => {
  const [stored, refused] = [line("a", "delivered", { result: [1] }), line("b", "rejected")];
  const cases = [
    [refused, "exit 0", "delivered rejected delivered"],
    [stored + refused + line("c", "unavailable").trim(), "exit 0", "delivered rejected waiting"],
    [stored + refused, "exit 0", "delivered rejected unknown"],
    [refused, "exit 75", "unknown rejected unknown"],
    [refused, "exit 65", "unknown rejected unknown"],
    [refused, "exit 78", "unknown rejected unknown"],
    ["\n", "exit 75", "waiting waiting waiting"],
    [stored, "exit 75", "delivered waiting waiting"],
    [stored, "exit 65", "delivered rejected rejected"],
    [stored + refused.slice(0, 9), "kill -9 $$", "delivered unknown unknown"],
    [stored + refused.slice(0, 9), "exit 0", "unknown unknown unknown"],
    [stored + "done\n", "exit 75", "unknown unknown unknown"],
    [line("b", "failed"), "exit 0", "unknown unknown unknown"],
    [line("z", "rejected"), "exit 0", "unknown unknown unknown"],
    [refused + "\n" + refused, "exit 0", "delivered rejected delivered"],
    [stored + line("a", "rejected") + stored, "exit 75", "unknown waiting waiting"],
    [refused, 'rm "$SPOOLBOX_OUTCOMES"', "unknown unknown unknown"],
  ];
  for (const [i, [text, end, expected]] of cases.entries()) {
    const spool = `${box.path}/${i}`;
    box.write(`${spool}/a.jsonl`, withIds([..."abc"]));
    // What is left may be tried again at once, and 78 ends that with nothing changed.
    const script = `mkdir ${spool}.ran || exit 78; printf %s "$0" > "$SPOOLBOX_OUTCOMES"; ${end}`;
    await drain(spool, { to: [...sh(script), text], batch: 3, idField: "id" });
    const found = await Promise.all([..."abc"].map((key) => inspectKey(spool, key)));
    const fates = found.map(({ state, record }) => record?.reason ?? state).join(" ");
    assertEquals([i, fates], [i, expected]);
  }
});

scenario("a shell loop can answer for keys that hold any text", async (box) => {
  const ids = ["plain key", "a\nb", "a%0Ab", 'q"\\n', " edge ", "é\u2028$(x)"];
  box.write("a.jsonl", withIds(ids));
  const script = `while read -r key; do
    printf '{"key":"%s","kind":"rejected","detail":"%s"}\\n' "$key" "$key"
  done < "$SPOOLBOX_KEYS" > "$SPOOLBOX_OUTCOMES"`;
  await drain(box.spool, { to: sh(script), batch: 9, idField: "id" });
  const { records } = await inspectParked(box.spool);
  assertEquals(records.map(({ key }) => key), ids);
  assertEquals(records.map(({ detail }) => decodeURIComponent(detail)), ids);
  assertEquals(records[0].detail, "plain key");
});

scenario("the two files are private, and last only for their request", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const script = `ls -ld "\${SPOOLBOX_KEYS%/*}" "\${SPOOLBOX_KEYS%/*}"/* | cut -c 1-10 >> modes
    echo "$SPOOLBOX_KEYS" > path`;
  assertEquals((await box.run("drain", "--", ...sh(script))).code, 0);
  assertEquals(box.read("../modes"), "drwx------\n-rw-------\n-rw-------\n".repeat(2));
  assert(!exists(box.read("../path").replace(/\/[^/]*$/, "")));
});

scenario("recovery removes the files that a killed drain left", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await box.run("drain", "--", ...sh('echo "$SPOOLBOX_KEYS" > path; kill -9 $PPID'));
  const path = box.read("../path").trim();
  assert(exists(path));
  await until(async () => (await box.run("recover"), !exists(path)));
});
