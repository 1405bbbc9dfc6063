/** A `Response` that a function gave, as a reply. */
import { within } from "../common/deadlines.ts";
import { BODY_WAIT_MS, isEnough, type Reply } from "./protocols/reply.ts";

/** No failure is reported in fewer bytes. */
const SHORTEST_FAILURE = '{"ok":0}'.length;

/** Whether the function has taken the body, which cannot be read twice. */
export function wasRead(response: Response): boolean {
  return response.bodyUsed || Boolean(response.body?.locked);
}

/** Whether the status and headers leave it to the body to say if the records were stored. */
export function mayHideFailure({ status, headers }: Response): boolean {
  // A 201 says "created", and a 207 is a failure whatever its body.
  if (status === 201 || status === 207) return false;
  const isShort = parseInt(headers.get("content-length") ?? "") < SHORTEST_FAILURE;
  return !isShort && /json/i.test(headers.get("content-type") ?? "json");
}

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
  if (!body || wasRead(response)) return reply;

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
