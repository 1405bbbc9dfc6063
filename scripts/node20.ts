/**
 * Fits a bundle to Node 20, which lacks two calls that it makes. They are replaced where they are
 * made, since a library should not add to its caller's globals.
 */
import { walkSync } from "@std/fs";

const STAND_INS = [{
  call: /\bPromise\.withResolvers\(/g,
  becomes: "__withResolvers(",
  source: `
function __withResolvers() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}
`,
}, {
  // The old buffer is left to the collector.
  call: /([\w.#]+\.buffer)\.transfer\(/g,
  becomes: "__resized($1, ",
  source: `
function __resized(buffer, length) {
  const copy = new Uint8Array(length);
  copy.set(new Uint8Array(buffer, 0, Math.min(length, buffer.byteLength)));
  return copy.buffer;
}
`,
}];

export function fitToNode20(directory: string): void {
  for (const { path } of walkSync(directory, { exts: [".js"] })) {
    let code = Deno.readTextFileSync(path);
    for (const { call, becomes, source } of STAND_INS) {
      const fitted = code.replace(call, becomes);
      if (fitted !== code) code = fitted + source;
    }
    Deno.writeTextFileSync(path, code);
  }
}
