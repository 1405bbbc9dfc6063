/** Those who write to the spool: an application and its rotator, and callers of `send`. */
import { registerScope } from "../../src/core/attach/scopes.ts";
import { decode, encode } from "../../src/core/base/text.ts";
import { Sender, sendLines } from "../../src/core/commands/send.ts";
import { demand } from "./oracle.ts";

export const SPOOL = "/srv/spool";
const LIVE = `${SPOOL}/app.jsonl`;
const PROOF_LINES = 8;

export const attachmentOf = (n) => `file ${n % 7} `.repeat(40);

export class Producers {
  /** Every record that must be accounted for. */
  records = new Set();
  /** The only lines that may park as `ambiguous`. */
  doubtful = new Set();
  /** Records that were written twice, with one id. */
  repeated = new Set();
  #acknowledged = new Set();
  #next = 1;
  #rotations = 0;
  #hasScope = false;
  #copy = null;

  constructor(world) {
    this.world = world;
    this.disk = world.machine.disk;
    this.random = world.random;
  }

  /** Sometimes a bad line, or a repeat of an id; sometimes synced. */
  append(count) {
    const { disk, random } = this;
    if (!disk.find(SPOOL)) return;
    const node = disk.find(LIVE) ?? disk.create(LIVE, "file");
    let text = (node.data.at(-1) ?? 10) === 10 ? "" : "\n";
    for (let i = 0; i < count; i++) {
      const n = this.#next++;
      const line = `{"n":${n},"id":"id-${n}"${this.world.order?.field(n) ?? ""}}\n`;
      this.world.order?.beginWriting(n, "log")();
      text += random.chance(0.03) ? "not a record\n" : line;
      if (this.world.idField && random.chance(0.2)) {
        text += line;
        this.repeated.add(n);
      }
    }
    this.world.machine.trace(null, "append up to", this.#next - 1);
    disk.write(node, encode(text), node.data.length);
    if (random.chance(0.3)) disk.sync(node);
    this.notice();
  }

  rotate() {
    const { disk, random } = this;
    const live = disk.find(LIVE);
    if (!live?.data.length) return;
    // If a power cut undid a truncation and no pass saw that, the next rotation would leave the
    // same lines in two rotated files. Those are the producer's repeats, and not ours.
    const cursors = this.world.routes.map((route) =>
      disk.find(`${this.world.pathOf(route)}/cursor.json`)
    );
    const isSeen = cursors.every((node) =>
      node &&
      JSON.parse(decode(node.data)).cursor.files.some(({ copyOf, size }) =>
        copyOf === "app.jsonl" && size === this.#copy?.data.length
      )
    );
    if (this.#copy && decode(live.data).startsWith(decode(this.#copy.data)) && !isSeen) return;
    if (this.#copy) disk.sync(live);
    const name = `${LIVE}-${20270101 + this.#rotations++}`;
    this.world.machine.trace(null, "rotation to", name);
    // A copy that seems older than the log's last write is a limit in docs/internals.md.
    const isClockBack = this.world.machine.nowMs() < live.mtimeMs;
    if (random.chance(0.5) || isClockBack) return disk.rename(LIVE, name);
    // As logrotate does: the copy is made durable, and the truncation is not.
    disk.sync(live);
    const copy = this.#copy = disk.create(name, "file");
    disk.write(copy, live.data, 0);
    [copy, disk.find(SPOOL)].forEach((node) => disk.sync(node));
    disk.truncate(live, 0);
  }

  async send(seams) {
    const { disk, random, world } = this;
    if (random.chance(0.15)) {
      await registerScope(seams, SPOOL, "task", { grants: ["/files"] });
      this.#hasScope = true;
    }
    const n = this.#next++;
    const path = `/files/${n % 7}.txt`;
    const hasFiles = world.carriesFiles && random.chance(0.6);
    if (hasFiles && !disk.find(path)) {
      disk.write(disk.create(path, "file"), encode(attachmentOf(n)), 0);
      [path, "/files"].forEach((name) => disk.sync(disk.find(name)));
    }
    const options = {
      id: random.chance(0.3) ? `id-${n}` : undefined,
      scope: this.#hasScope && random.chance(0.6) ? "task" : undefined,
      attach: hasFiles ? [path] : [],
      // Room for three bundles, so that they are evicted.
      maxStoreBytes: 1700,
    };
    const written = world.order?.beginWriting(n, `send ${options.scope}`);
    for (let times = options.id && random.chance(0.5) ? 2 : 1; times > 0; times--) {
      if (times === 2) this.repeated.add(n);
      const line = encode(`{"n":${n},"files":${hasFiles}${world.order?.field(n) ?? ""}}\n`);
      await sendLines(new Sender(seams, SPOOL, options), [line], () => {});
      this.#acknowledged.add(n);
      written?.();
      this.records.add(n);
    }
  }

  /** A power cut may take a line that nobody has synced. Then it is not owed, though a batch may have it. */
  acrossPowerCut(cut) {
    const before = this.notice();
    const logs = [...this.disk.find(SPOOL)?.entries.values() ?? []].filter(({ data }) => data);
    const texts = new Map(logs.map((node) => [node, decode(node.data)]));
    cut();
    this.#noticeChanges(texts);
    const after = this.notice();
    this.#noticeUndoneTruncation();
    for (const n of before) {
      if (!after.has(n) && !this.#acknowledged.has(n)) this.records.delete(n);
    }
    const scopeIsThere = this.disk.find(`${SPOOL}/.spoolbox/scopes/task.json`) &&
      this.disk.find(`${SPOOL}/.scopes/task/files`);
    demand(!this.#hasScope || scopeIsThere, "Lost: a scope that was registered");
  }

  /**
   * The log then starts with its copy's lines. If those are too few for proof, it looks like a log
   * of heartbeats that was truncated and has the same lines again.
   */
  #noticeUndoneTruncation() {
    const live = this.disk.find(LIVE);
    if (!live || !this.#copy) return;
    const copied = decode(this.#copy.data);
    const lines = copied.split(/[\n\0]/).filter(Boolean);
    const once = lines.filter((line) => lines.indexOf(line) === lines.lastIndexOf(line));
    if (once.length >= PROOF_LINES || !decode(live.data).startsWith(copied)) return;
    for (const line of lines) this.doubtful.add(line);
  }

  /**
   * A log that has changed needs proof that it is the same, and a small read may have had too few lines.
   * So may a log of four lines and a hole that a pass has read through, if a power cut leaves it ending in that hole.
   */
  #noticeChanges(textsBefore) {
    for (const [node, text] of textsBefore) {
      const mayLackProof = this.world.hasSmallReads || text.includes("\0");
      if (!mayLackProof || decode(node.data) === text) continue;
      for (const line of text.split(/[\n\0]+/).slice(0, 2 * PROOF_LINES)) this.doubtful.add(line);
    }
  }

  isDoubtful(n) {
    return [...this.doubtful].some((line) => line.startsWith(`{"n":${n},`));
  }

  /** Adds the whole records that are in the spool now, and gives them. */
  notice() {
    const found = new Set();
    for (const directory of [SPOOL, `${SPOOL}/.scopes/task/records`]) {
      for (const node of this.disk.find(directory)?.entries.values() ?? []) {
        for (const line of node.data ? decode(node.data).split(/[\n\0]/) : []) {
          const n =
            /^\{"n":(\d+),"id":"id-\d+"(?:,"p":\d+)?\}$|^\{"key":.*"body":\{"n":(\d+),[^}]*\}\}$/
              .exec(
                line,
              );
          if (n) found.add(Number(n[1] ?? n[2]));
        }
      }
    }
    for (const n of found) this.records.add(n);
    return found;
  }
}
