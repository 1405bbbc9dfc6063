/** A `Response` that a function gave, as a reply. */
import { within } from "../common/deadlines.ts";
import { BODY_WAIT_MS, isEnough, type Reply } from "./reply.ts";

/** @param waitMs How long to wait for the body, if the outcome depends on it. */
export async function replyFrom(
  response: Response,
  needsBody: (reply: Reply) => boolean,
  waitMs: number,
): Promise<Reply> {
  const { status, statusText: phrase, body } = response;
  // `fetch` has already undone any compression.
  const headers = [...response.headers].filter(([name]) => name !== "content-encoding").flat();
  const reply: Reply = { status, phrase, headers, chunks: [], isWhole: true };
  // A function that has read the body has judged it too.
  if (!body || body.locked || response.bodyUsed) return reply;

  reply.isWhole = false;
  const reader = body.getReader();
  const startedMs = performance.now();
  for (let bytes = 0; !reply.isWhole && !isEnough(reply, bytes);) {
    const limitMs = needsBody(reply) ? waitMs : Math.min(waitMs, BODY_WAIT_MS);
    const ms = startedMs + limitMs - performance.now();
    const read = ms > 0 ? await within(ms, reader.read().catch(() => null)) : null;
    if (read === null) break;
    reply.isWhole = read.done;
    if (read.value) reply.chunks.push(read.value);
    bytes += read.value?.length ?? 0;
  }
  reader.cancel().catch(() => {});
  return reply;
}
