/** The promise that the memory of lines makes: a cursor names only files that are there, and whole. */
import { host } from "../../mod.ts";
import { decode } from "../../src/core/base/text.ts";
import { demand } from "./oracle.ts";

const HASH_BYTES = 8;

/** Gives the number of files that it has checked. */
export function checkMemory(disk, routePath) {
  const { files = [], retired = [] } = cursorAt(disk, routePath);
  const named = [...files, ...retired]
    .flatMap(({ lines, borrowed = [] }) => [lines, ...borrowed])
    .flatMap((log) => log?.file ?? []);
  for (const { name, count, crc } of named) {
    const node = disk.find(`${routePath}/lines/${name}`);
    demand(node, `Forgotten: lines/${name} is missing`);
    const bytes = node.data.subarray(0, count * HASH_BYTES);
    demand(
      bytes.length === count * HASH_BYTES && host.hash.crc32(bytes, 0) === crc,
      `Forgotten: lines/${name} is not whole`,
    );
  }
  return named.length;
}

/** A torn cursor names nothing. The next pass calls it damaged, which breaks the schedule too. */
function cursorAt(disk, routePath) {
  const node = disk.find(`${routePath}/cursor.json`);
  try {
    return node ? JSON.parse(decode(node.data)).cursor : {};
  } catch (error) {
    if (error instanceof SyntaxError) return {};
    throw error;
  }
}
