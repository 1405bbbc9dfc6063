import { until } from "./sandbox.ts";

/**
 * Waits until a process has dealt with all that was sent to it: no signal is pending, each thread
 * sleeps, and none has run between two looks.
 */
export async function untilAsleep(pid) {
  const look = () =>
    Array.from(
      Deno.readDirSync(`/proc/${pid}/task`),
      ({ name }) =>
        Deno.readTextFileSync(`/proc/${pid}/task/${name}/status`)
          .match(/^(State|S..Pnd|\w+_ctxt_switches):.*/gm).join("\n"),
    ).join("\n");
  await until(() => {
    try {
      const first = look();
      return !/State:\s+[^S\s]|Pnd:\s+0*[1-9a-f]/.test(first) && first === look();
    } catch (error) {
      // A thread has ended meanwhile.
      if (error.code === "ENOENT" || error.code === "ESRCH") return false;
      throw error;
    }
  }, `process ${pid} to sleep`);
}
