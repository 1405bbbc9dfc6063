/** The tool `send`. */
import { filesDirectory } from "../core/attach/attachments.ts";
import { AttachError, listSources, type Sources } from "../core/attach/sources.ts";
import { SpoolboxError } from "../core/base/errors.ts";
import { Field } from "../core/base/json/field.ts";
import { JsonScanner } from "../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../core/base/limits.ts";
import { decode, encode, toJson } from "../core/base/text.ts";
import { sendFailure } from "../core/commands/send.ts";
import { attachedPaths, notPaths } from "../core/records/admission.ts";
import { scopedKey } from "../core/records/record.ts";
import { routesOf } from "../core/store/route/route.ts";
import { recordText } from "../library/record_text.ts";
import { absolute, sendQueue, withAbsoluteState } from "../library/send.ts";
import type { Arguments } from "./arguments.ts";
import type { Session } from "./session.ts";

/** More than a lease's token, counts and field names take, with a key that was not given. */
const LEASE_BYTES = 256;
/** What `--add` may put for one, such as `{file}`. */
const PLACEHOLDER_BYTES = 256;

export async function sendTool(session: Session, given: Arguments["send"]): Promise<object> {
  const { state, otherRoutes, scope, maxStoreBytes, attachField } = session.options;
  const { id, attach } = given;
  const record = recordText(given.record);
  const files = session.files();
  const directory = session.route().state;
  // A route with an attach field of its own would park the record, long after the agent has gone.
  const fields = routesOf(directory).map((route) => route.readSettings().reading.attachField);
  try {
    const named = [attachField, ...fields].flatMap((field) => pathsIn(record, field));
    checkFitsClaim(session, record, id, listSources(directory, files, [...attach ?? [], ...named]));
  } catch (error) {
    throw sendFailure(error, 0);
  }
  const options = { id, attach, attachField, state, otherRoutes, scope, maxStoreBytes };
  return {
    key: await sendQueue.send(absolute(session.spool), record, withAbsoluteState(options), files),
  };
}

/** A record that no claim can return would hold up all those behind it. */
function checkFitsClaim(
  session: Session,
  body: string,
  id: string | undefined,
  { files }: Sources,
): void {
  const { scope, idField, partitionField, add } = session.reading();
  const copies = filesDirectory(session.route(), Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  const textOf = (field: string | undefined): string =>
    decode(valueIn(body, field) ?? new Uint8Array());
  const key = scopedKey(scope, id ?? textOf(idField));
  const claimed = [
    key,
    body,
    add?.map((text) => `,"":"${text.replace(/\{\w+\}/g, () => key.padEnd(PLACEHOLDER_BYTES))}"`),
    scope,
    textOf(partitionField),
    files.map(({ member }) => `${copies}/${member}`),
  ];
  const bytes = LEASE_BYTES + encode(toJson(claimed)).length;
  if (bytes <= session.maxBytes) return;
  throw new SpoolboxError(
    "too_large",
    `A claim of this record would take about ${bytes} bytes, and this server gives at most ` +
      `${session.maxBytes}. Split it, or put the bulk of it in one file and attach that.`,
  );
}

/** Null too if the record is not JSON, which `send` will say. */
function valueIn(record: string, field: string | undefined): Uint8Array | null {
  if (field === undefined) return null;
  const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  const line = encode(`${record}\n`);
  return scanner.scan(line, 0) < 0 ? null : new Field(field).find(scanner, line);
}

function pathsIn(record: string, field: string | undefined): string[] {
  const value = valueIn(record, field);
  const paths = value ? attachedPaths(value) : [];
  if (!paths) throw new AttachError("unattachable", notPaths(field!));
  return paths;
}
