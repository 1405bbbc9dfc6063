/** Mocks of Slack's `chat.postMessage` and Telegram's `sendMessage`, as their documentation has them. */
import { reply, serve } from "../support/server.ts";

export const SLACK_TOKEN = "xoxb-1111111111-2222222222-mockmockmockmock";
export const TELEGRAM_TOKEN = "7123456089:AAmock-mock_mockMOCKmockMOCKmock123";

/** Both escape all that is not ASCII. */
function json(status, value, headers = "") {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const body = JSON.stringify(value).replace(/[^ -~]/g, escape);
  return reply(status, body, `Content-Type: application/json\r\n${headers}`);
}

/** `troubles` has what to answer a chat in place of posting. `posted` has each chat's texts. */
function service(box, answer) {
  const mock = { troubles: {}, posted: {}, count: 0 };
  const post = (chat, text) => {
    (mock.posted[chat] ??= []).push(text);
    return ++mock.count;
  };
  const server = serve(box, (request) => answer(request, mock.troubles, post));
  return Object.assign(mock, { origin: new URL(server.url).origin });
}

export const slack = (box) =>
  service(box, ({ line, headers, body }, troubles, post) => {
    const fail = (error) => json(200, { ok: false, error });
    if (!line.startsWith("POST /api/chat.postMessage ")) return fail("unknown_method");
    if (headers.authorization !== `Bearer ${SLACK_TOKEN}`) return fail("invalid_auth");
    if (!headers["content-type"].startsWith("application/json")) return fail("invalid_post_type");
    const { channel, text } = JSON.parse(body);
    const trouble = troubles[channel];
    if (trouble === 429) {
      return json(429, { ok: false, error: "ratelimited" }, "Retry-After: 600\r\n");
    }
    if (trouble) {
      return fail(trouble);
    }
    const ts = `1712345678.${String(post(channel, text) * 100).padStart(6, "0")}`;
    const blocks = [{ type: "rich_text", elements: [{ type: "text", text }] }];
    return json(200, { ok: true, channel, ts, message: { text, blocks, type: "message", ts } });
  });

const TELEGRAM_ERRORS = {
  400: { description: "Bad Request: chat not found" },
  401: { description: "Unauthorized" },
  403: { description: "Forbidden: bot was blocked by the user" },
  429: { description: "Too Many Requests: retry after 600", parameters: { retry_after: 600 } },
};

export const telegram = (box) =>
  service(box, ({ line, body }, troubles, post) => {
    const fail = (code) => json(code, { ok: false, error_code: code, ...TELEGRAM_ERRORS[code] });
    if (!line.startsWith(`POST /bot${TELEGRAM_TOKEN}/sendMessage `)) return fail(401);
    const { chat_id: id, text } = JSON.parse(body);
    if (troubles[id]) return fail(troubles[id]);
    const from = { id: parseInt(TELEGRAM_TOKEN), is_bot: true, first_name: "Mock" };
    const chat = { id, type: "supergroup" };
    return json(200, {
      ok: true,
      result: { message_id: post(id, text), from, chat, date: 1, text },
    });
  });
