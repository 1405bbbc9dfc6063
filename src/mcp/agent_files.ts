/** The files that an agent may read or attach: its scope's, less the records and any state. */
import { dirname } from "@std/path";
import { ScopedReader } from "../core/attach/scope_reader.ts";
import { checkScope } from "../core/attach/scopes.ts";
import { AttachError, type FileAccess, listSources } from "../core/attach/sources.ts";
import type { OpenFile } from "../core/base/seams.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { RecordFiles } from "./record_files.ts";
import type { Session } from "./session.ts";

export class AgentFiles implements FileAccess {
  readonly scope: string | null;
  readonly #state: StateDirectory;
  readonly #reader: ScopedReader;
  readonly #records: RecordFiles;

  /** Good for one call. With no scope, it has the spool and what `.` is granted. */
  static async for(session: Session, scope: string | undefined): Promise<AgentFiles> {
    const { state } = session.route();
    if (scope !== undefined) checkScope(state, scope);
    const records = await RecordFiles.find(state, session.readings());
    return new AgentFiles(state, ScopedReader.for(state, { scope }), records);
  }

  private constructor(state: StateDirectory, reader: ScopedReader, records: RecordFiles) {
    this.scope = reader.scope;
    this.#state = state;
    this.#reader = reader;
    this.#records = records;
  }

  locate(path: string): string {
    return this.#reader.locate(path);
  }

  open(path: string): OpenFile {
    const absolute = this.locate(path);
    // The neighbours of /var/log/app.log are no part of that spool.
    if (this.#state.spool.file !== null) throw refusal(path, "the spool is a single file");
    // The reader goes first, so that nothing is told of a path that is out of reach.
    const file = this.#reader.open(path);
    try {
      if (this.#isInState(absolute)) throw refusal(path, "it is in a state directory");
      const isFile = file.stat().kind === "file";
      if (isFile && (this.#records.hasPath(absolute) || this.#records.hasContent(file))) {
        throw refusal(path, "it holds the spool's records, or is named as if it did");
      }
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }

  /** Throws unless all of these, and all that is below them, may be attached. */
  check(paths: readonly string[]): void {
    listSources(this.#state, this, paths);
  }

  /** The reader knows only this server's state. A spool can have more, and a grant another spool's. */
  #isInState(path: string): boolean {
    const { files } = this.#state.seams;
    for (let at = path; at !== "/"; at = dirname(at)) {
      if (files.stat(`${at}/format.json`) && files.stat(`${at}/routes`)) return true;
    }
    return false;
  }
}

function refusal(path: string, why: string): AttachError {
  return new AttachError("unauthorized", `An agent may not read ${path}: ${why}`);
}
