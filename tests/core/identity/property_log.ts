/** One log of a history: what is done to it, and what must then be true of its lines. */
import { encode } from "../../../src/core/base/text.ts";

export class Log {
  #written = [];
  #beats = 0;
  /** Lines that a person took out, and so may never be sent. */
  #removed = new Set();
  /** The two limits that docs/spool.md gives for want of evidence. */
  #mayRepeat = new Set();
  #hiddenBeats = 0;

  #read = new Set();
  #versions = [];
  #half = "";
  #todo = [];
  #rotations = 0;
  #backup = null;
  #isDisturbed = false;
  #hasLostFiles = false;
  /** A line of each file that a pass has seen grow. */
  #watched = new Set();

  constructor(world, random, name, habits, trace) {
    Object.assign(this, { world, random, name, habits, trace });
    this.naming = random.pick(["numbered", "numbered", "dated"]);
    this.keeps = habits.losesHistory ? 1 + random.int(3) : Infinity;
    this.heartbeat = `["${name}","beat"]`;
  }

  step() {
    const { random, habits, world } = this;
    world.nowMs += random.pick([1, 30, 1000]);

    if (this.#todo.length === 0 && !this.#half && world.node(this.name)) {
      if (random.chance(0.2)) this.#todo = this.#rotation();
      else if (habits.isTouchedByHand && random.chance(0.3)) this.#todo = this.#byHand();
    }
    const [what, act] = this.#todo.shift() ?? ["write", () => this.#write()];
    this.trace(`${this.name}: ${what}`);
    act();
  }

  afterPass({ sent, parked }) {
    this.#read = new Set([...sent, ...parked]);
    const entry = this.world.cursor.files.find(({ name }) => name === this.name);
    const [first] = entry?.hasGrown && this.world.node(this.name)?.inode === parseInt(entry.id)
      ? this.#lines()
      : [];
    if (first !== this.heartbeat && this.#read.has(first) && entry.offset > 0) {
      this.#watched.add(first);
    }
  }

  finish() {
    for (const [what, act] of this.#todo.splice(0)) {
      this.trace(`${this.name}: ${what}`);
      this.world.nowMs += 30;
      act();
    }
    if (this.#half) this.#write();
  }

  check({ sent, parked, gaps }) {
    const own = (lines) => lines.filter((line) => line.startsWith(`["${this.name}"`));
    const beats = (lines) => lines.filter((line) => line === this.heartbeat).length;
    const once = own(sent).filter((line) => line !== this.heartbeat);
    const demand = (holds, what) => {
      if (!holds) throw new Error(`${this.name}: ${what}`);
    };
    const twice = once.find((line, i) => once.indexOf(line) !== i && !this.#mayRepeat.has(line));
    demand(!twice, `sent twice: ${twice}`);
    demand(
      beats(sent) <= this.#beats + this.#hiddenBeats || this.#mayRepeat.has(this.heartbeat),
      "a heartbeat was sent twice",
    );

    const known = new Set([...once, ...parked, ...this.#removed]);
    const lost = this.#written.find((line) => !known.has(line));
    demand(!lost || this.#hasLostFiles && gaps.has(this.name), `lost in silence: ${lost}`);
    if (this.#isDisturbed || this.#hasLostFiles) return;
    demand(beats(sent) + beats(parked) >= this.#beats - this.#hiddenBeats, "a heartbeat was lost");
    demand(once.join() === this.#written.join(), "out of order");
    demand(!gaps.has(this.name) || this.#hiddenBeats > 0, "a gap, with nothing lost");
  }

  #line(length = this.random.pick([0, 9, 200])) {
    const pad = "x".repeat(length);
    this.#written.push(`["${this.name}",${this.#written.length},"${pad}"]`);
    return this.#written.at(-1);
  }

  #write() {
    const { random } = this;
    let text = this.#half;
    for (let count = text ? 0 : random.pick([1, 1, 3, 10]); count > 0; count--) {
      const isBeat = this.habits.repeats && random.chance(0.3);
      if (isBeat) this.#beats++;
      text += `${isBeat ? this.heartbeat : this.#line()}\n`;
    }
    const cut = this.#half || random.chance(0.8) ? text.length : random.int(text.length);
    this.world.append(this.name, text.slice(0, cut));
    this.#half = text.slice(cut);
  }

  /** A copy that is made in two writes. */
  #copy(from, to, bytesOf = () => this.world.bytes(from)) {
    const { world, random } = this;
    let bytes;
    return [
      [`start ${to}`, () => {
        bytes = bytesOf();
        world.overwrite(to, bytes.subarray(0, random.int(bytes.length)));
        world.writing.add(world.node(to));
      }],
      [`end ${to}`, () => {
        world.append(to, bytes.subarray(world.bytes(to).length));
        world.writing.delete(world.node(to));
      }],
    ];
  }

  #convert(from, to, bytesOf) {
    const { world, random } = this;
    const keepsMtime = random.chance(0.7);
    return [
      ...this.#copy(from, to, bytesOf),
      [`rm ${from}`, () => (keepsMtime && world.copyMtime(from, to), world.remove(from))],
    ];
  }

  #lines(name = this.name) {
    return this.world.text(name).split(/\r?\n/).filter(Boolean);
  }

  /** As `rotate N` does. Only a log that was seen to grow can be missed. */
  #lose(name) {
    this.#isDisturbed = true;
    const lines = this.#lines(name);
    if (lines.some((line) => this.#watched.has(line))) this.#hasLostFiles = true;
    else for (const line of lines) this.#removed.add(line);
    this.world.remove(name);
  }

  #history() {
    return this.world.names().filter((name) => name.startsWith(this.name) && name !== this.name);
  }

  #rotation() {
    const { world, random, name } = this;
    // The next log may start with the same lines, and then looks like this one going on.
    const lines = this.#lines();
    if (lines.every((line) => line === this.heartbeat)) this.#hiddenBeats += lines.length;
    this.#rotations++;
    const to = this.naming === "dated" ? `${name}-${20270100 + this.#rotations}` : `${name}.1`;
    const numberOf = (old) => parseInt(old.slice(name.length + 1));
    const shifts = this.naming === "dated" ? [] : this.#history()
      .sort((a, b) => numberOf(b) - numberOf(a)).map((old) => {
        const next = old.replace(/\d+/, (n) => Number(n) + 1);
        return [`mv ${old} ${next}`, () => world.rename(old, next)];
      });
    const move = random.pick([
      [[`mv to ${to}`, () => world.rename(name, to)]],
      [...this.#copy(name, to), ["truncate", () => world.truncate(name)]],
      [
        ["mv to .tmp", () => world.rename(name, `${name}.tmp`)],
        ...this.#convert(`${name}.tmp`, to),
      ],
      // With no birth times, nothing shows that a short `a.log.tmp` is the log.
    ].slice(0, world.hasBirths ? 3 : 2));
    // Order, and the absence of false gaps, are not promised where a pass races renamecopy, or
    // where that replaces a log which the last pass found empty.
    const wasEmpty = world.cursor?.files.some((entry) => entry.name === name && entry.size === 0);
    this.#isDisturbed ||= (this.habits.isRaced || wasEmpty) && move[0][0] === "mv to .tmp";
    const history = this.#history();
    const oldest = this.naming === "dated" ? history.sort()[0] : shifts[0]?.[0].split(" ")[2];
    if (history.length >= this.keeps) shifts.push([`rm ${oldest}`, () => this.#lose(oldest)]);
    const zip = random.chance(0.6) ? [] : this.#convert(to, `${to}.gz`, () => world.zipped(to));
    return [...shifts, ...move, ...zip];
  }

  #byHand() {
    const { world, random, name } = this;
    const lines = this.#lines();
    const packed = this.#history().find((old) => old.endsWith(".gz"));
    const edits = [
      // An edit that keeps the length is seen only by a pass that comes before the next rotation.
      () => lines.with(random.int(lines.length), this.#line(300 + this.#written.length)),
      () => lines.toSpliced(random.int(lines.length), 1),
      () => lines.slice(lines.length >> 1),
      () => lines.slice(0, -1),
      () => lines,
    ];
    const choices = [
      ...lines.length > 0 ? edits.map((edit) => () => this.#edit(lines, edit())) : [],
      () => [["back up", () => this.#backup = { lines, rotations: this.#rotations }]],
      () => [
        ["mv away", () => world.rename(name, `/away/${name}`)],
        ["mv back", () => world.rename(`/away/${name}`, name)],
      ],
      () => [
        ["mv to .bak", () => world.rename(name, `${name[0]}.bak`)],
        ["mv back", () => world.rename(`${name[0]}.bak`, name)],
      ],
      () => {
        const bytes = world.bytes(name);
        return this.#copy(name, name, () => bytes);
      },
    ];
    if (this.#backup?.rotations === this.#rotations) {
      choices.push(() => this.#edit(lines, this.#backup.lines));
    }
    if (packed) {
      choices.push(() =>
        this.#convert(packed, packed.slice(0, -3), () => encode(world.text(packed)))
      );
    }
    this.#isDisturbed = true;
    return random.pick(choices)();
  }

  #edit(before, after) {
    const { world, random, name } = this;
    for (const line of before) if (!after.includes(line)) this.#removed.add(line);
    // All that it shares may be a short opening, as a new log's would be.
    this.#versions.push(before);
    for (const version of this.#versions) {
      const differsAt = after.findIndex((line, i) => line !== version[i]);
      const opening = after.slice(0, differsAt < 0 ? undefined : differsAt);
      const distinct = opening.filter((line) => line !== this.heartbeat && this.#read.has(line));
      if (distinct.length < 8) { for (const line of opening) this.#mayRepeat.add(line); }
    }
    const end = random.pick(["\n", "\n", "\r\n"]);
    const text = after.map((line) => line + end).join("");
    const short = after.map((line) => JSON.parse(line)[1]).join(" ");
    return [[`save as ${short}`, () => world.save(name, text)]];
  }
}
