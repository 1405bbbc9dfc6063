/** Prints a stream of any length. */
import { unless } from "../../core/base/errors.ts";
import { KiB } from "../../core/base/limits.ts";
import { toJson } from "../../core/base/text.ts";
import { print } from "../../host/streams.ts";

/** One value a line. It stops quietly once the reader, such as `head`, has seen enough. */
export async function printJsonLines(values: AsyncIterable<object>): Promise<void> {
  let text = "";
  const flush = (): boolean => {
    const isRead = unless("EPIPE", () => print(Deno.stdout, text)) !== null;
    text = "";
    return isRead;
  };
  try {
    for await (const value of values) {
      text += toJson(value) + "\n";
      if (text.length >= 32 * KiB && !flush()) return;
    }
  } finally {
    // What came before a damaged file is still worth having.
    flush();
  }
}
