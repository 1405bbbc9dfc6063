/** The headers that every request to a URL carries. No message here shows a value. */
import { usageError } from "../../core/base/errors.ts";
import { readOptionFile } from "../../host/option_files.ts";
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

export interface Header {
  /** The name in lower case. */
  id: string;
  name: string;
  value: string;
}

/** Those of `--header` and `--header-file`. */
export function givenHeaders({ headers = [], headerFile }: HttpOptions): Header[] {
  const inFile = headerFile === undefined
    ? []
    : readOptionFile("--header-file", headerFile).split(/\r?\n/);
  return [
    ...headers.map((line) => parse(line, "--header")),
    ...inFile.flatMap((line, i) =>
      /^\s*(#|$)/.test(line) ? [] : parse(line, `Line ${i + 1} of ${headerFile}`)
    ),
  ];
}

export function fixedHeaders(
  url: URL,
  given: readonly Header[],
  { gzip, signs }: { gzip: boolean | undefined; signs: boolean },
): FixedHeaders {
  const find = (wanted: string): string | undefined =>
    given.findLast(({ id }) => id === wanted)?.value;
  const login = basicAuthorization(url);
  for (
    const [isClash, message] of [
      [login && find("authorization"), "The URL has credentials, and a header sets Authorization"],
      [gzip && find("content-encoding"), "--gzip sets Content-Encoding, and so does a header"],
      [signs && find("webhook-signature"), "--sign-secret-file signs, and so does a header"],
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

export function headerNamed(name: string, value: unknown, where: string): Header {
  if (typeof value !== "string" || name.includes(":")) {
    throw usageError(`${where} is not a name and a text.`);
  }
  return parse(`${name}:${value}`, where);
}

function parse(line: string, where: string): Header {
  const [, name, value] = /^\s*([\w!#$%&'*+.^`|~-]+):((?:\t|\P{Cc})*)$/u.exec(line) ?? [];
  if (name === undefined || value === undefined) {
    throw usageError(`${where} is not a header. Write it as "Name: value", on one line.`);
  }
  const id = name.toLowerCase();
  if (SET_BY_US.test(id)) {
    throw usageError(`${where} sets ${name}, which is spoolbox's to set. Drop it.`);
  }
  if (value.includes("{partition}")) {
    throw usageError(`${where} has {partition}, which is filled in only in a URL's path. Drop it.`);
  }
  return { id, name, value: value.trim() };
}
