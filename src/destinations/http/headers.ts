/** The headers that every request of a pass carries. No message here shows a value. */
import { usageError } from "../../core/base/errors.ts";
import { readOptionFile } from "../../host/deno/option_files.ts";
import { basicAuthorization } from "./dial.ts";
import type { HttpOptions } from "./options.ts";

const SET_BY_US =
  /^(content-length|transfer-encoding|connection|expect|upgrade|idempotency-key|spoolbox-scope)$/;
const NOT_SECRET = /^(content-type|accept|user-agent|host)$/;

export interface FixedHeaders {
  /** Whole lines. */
  text: string;
  /** Replaces ours, for requests with no files. */
  contentType: string | undefined;
  secrets: string[];
}

export function fixedHeaders(url: URL, options: HttpOptions): FixedHeaders {
  const { headers = [], headerFile, gzip, signSecretFile } = options;
  const inFile = headerFile === undefined
    ? []
    : readOptionFile("--header-file", headerFile).split(/\r?\n/);
  const given = [
    ...headers.map((line) => parse(line, "--header")),
    ...inFile.flatMap((line, i) =>
      /^\s*(#|$)/.test(line) ? [] : parse(line, `Line ${i + 1} of ${headerFile}`)
    ),
  ];
  const find = (wanted: string): string | undefined =>
    given.findLast(({ id }) => id === wanted)?.value;
  const login = basicAuthorization(url);
  for (
    const [isClash, message] of [
      [login && find("authorization"), "The URL has credentials, and a header sets Authorization"],
      [gzip && find("content-encoding"), "--gzip sets Content-Encoding, and so does a header"],
      [
        signSecretFile && find("webhook-signature"),
        "--sign-secret-file signs, and so does a header",
      ],
    ]
  ) {
    if (isClash) throw usageError(`${message}. Keep one of them.`);
  }

  const lines = [
    `Host: ${find("host") ?? url.host}`,
    ...find("user-agent") === undefined ? ["User-Agent: spoolbox"] : [],
    ...login ? [`Authorization: ${login}`] : [],
    ...given.filter(({ id }) => id !== "host" && id !== "content-type")
      .map(({ name, value }) => `${name}: ${value}`),
  ];
  return {
    text: lines.map((line) => `${line}\r\n`).join(""),
    contentType: find("content-type"),
    secrets: [
      ...given.filter(({ id }) => !NOT_SECRET.test(id)).map(({ value }) => value),
      login ?? "",
    ],
  };
}

function parse(line: string, where: string): { id: string; name: string; value: string } {
  const [, name, value] = /^\s*([\w!#$%&'*+.^`|~-]+):((?:\t|\P{Cc})*)$/u.exec(line) ?? [];
  if (name === undefined || value === undefined) {
    throw usageError(`${where} is not a header. Write it as "Name: value", on one line.`);
  }
  const id = name.toLowerCase();
  if (SET_BY_US.test(id)) {
    throw usageError(`${where} sets ${name}, which is spoolbox's to set. Drop it.`);
  }
  return { id, name, value: value.trim() };
}
