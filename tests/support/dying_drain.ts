/** `SPOOL OPTIONS COUNT`: a drain that SIGKILLs itself after that many writes and syncs. */
import { drain, host } from "../../mod.ts";

const [spool, options, count] = Deno.args;
let left = Number(count);
const counted = (call) => (...args) => {
  const result = call(...args);
  if (--left === 0) Deno.kill(Deno.pid, "SIGKILL");
  return result;
};
const { open } = host.files;
host.files.open = (...args) => {
  const file = open(...args);
  return { ...file, write: counted(file.write), sync: counted(file.sync) };
};
await drain(spool, JSON.parse(options));
