/**
 * What `deno compile` embeds. With `DENORT_BIN` set to Deno itself it downloads no runtime. The
 * result is not spoolbox when run, but it carries the same files and settings.
 */
import { assert, assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { compile, COMPILE_FLAGS } from "../scripts/compile.ts";
import { DENO_FLAGS } from "../scripts/run.ts";
import { ROOT, scenario } from "./support/sandbox.ts";

/** The embedded data opens with its settings as JSON, after their length in 8 bytes. */
async function embedded(box, flags) {
  const output = `${box.path}/spoolbox`;
  await compile(output, ["--quiet", ...flags], { env: { DENORT_BIN: Deno.execPath() } });
  const bytes = Buffer.from(Deno.readFileSync(output).buffer);
  Deno.removeSync(output);
  const start = bytes.lastIndexOf('{"argv":');
  const end = start + bytes.readUInt32LE(start - 8);
  return { settings: JSON.parse(bytes.toString("utf8", start, end)), files: bytes.subarray(end) };
}

scenario("the executable embeds every chunk and flag, and has no code cache", async (box) => {
  const { settings, files } = await embedded(box, COMPILE_FLAGS);
  const chunks = [...Deno.readDirSync(`${ROOT}/dist/bundle`)].map(({ name }) => name);
  assert(chunks.length > 3);
  const isEmbedded = (name) =>
    files.includes(`"${name}"`) && files.includes(Deno.readFileSync(`${ROOT}/dist/bundle/${name}`));
  assertEquals(chunks.filter((name) => !isEmbedded(name)), []);

  const v8Flags = DENO_FLAGS.flatMap((flag) => /^--v8-flags=(.*)/.exec(flag)?.[1].split(",") ?? []);
  const summary = ({ v8_flags, permissions, code_cache_key }) => ({
    hasV8Flags: v8Flags.every((flag) => v8_flags.includes(flag)),
    mayDoAll: Object.entries(permissions).every(([name, list]) =>
      !name.startsWith("allow_") || list?.length === 0
    ),
    hasCodeCache: code_cache_key !== null,
  });
  assertEquals(summary(settings), { hasV8Flags: true, mayDoAll: true, hasCodeCache: false });

  // The control.
  const plain = await embedded(box, ["--no-config", "--no-check"]);
  assertEquals(summary(plain.settings), { hasV8Flags: false, mayDoAll: false, hasCodeCache: true });
});
