/** How each runtime starts a script. */
export const RUNTIMES = {
  deno: [Deno.execPath(), "run", "-A"],
  node: ["node"],
  bun: ["bun", "--no-install"],
};
