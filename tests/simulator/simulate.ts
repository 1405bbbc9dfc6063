/**
 * One schedule: the production core, unchanged, on a fake machine. Drains, agents, operators and
 * producers overlap under faults; then the faults stop, and everything must finish and add up.
 * The seed decides all of it.
 */
import { errnoOf, SpoolboxError } from "../../src/core/base/errors.ts";
import { DEFAULT_READ_LIMITS } from "../../src/core/base/limits.ts";
import { decode } from "../../src/core/base/text.ts";
import { inspect } from "../../src/core/commands/inspect/inspect.ts";
import { lookUpKey } from "../../src/core/commands/inspect/look_up.ts";
import { recover } from "../../src/core/commands/recover/recover.ts";
import { seeded } from "../support/random.ts";
import {
  allParked,
  damageClaim,
  discardAmbiguous,
  outputOf,
  parkedRecords,
  runAgent,
  runDrain,
  runRelease,
  runResolve,
  TTL,
} from "./actors.ts";
import { KILLED, Machine } from "./machine.ts";
import { checkMemory } from "./memory_oracle.ts";
import { demand, numberOf, Oracle } from "./oracle.ts";
import { Order } from "./order.ts";
import { Producers, SPOOL } from "./producers.ts";
import { Stages } from "./stages.ts";
import { Store } from "./stores.ts";

/** Refusals that overlap and faults can rightly cause. */
const EXPECTED =
  /^(lock_timeout|disk_full|io_error|bundles_full|not_parked|stale_instance|owner_alive|no_route|no_spool)$/;

/** The details of what the destination, or a crash, left unknown. */
const PLAIN_UNKNOWN = /^(unknown$|Its sender died|The machine stopped)/;

/** Some schedules lean towards what chance alone seldom brings about. */
const LEANINGS = [null, null, null, "long logs", "a late --drop-key", "stages", null, "long logs"];

/** What the destination drops repeats of. One with `lists` answers by record, and drops none. */
const KNOWS = [null, "records", null, "requests", null, "lists", null, "records", null];

const { maxReadBytes } = DEFAULT_READ_LIMITS;

/** Throws if the promise is broken. `mutant` may spoil the machine, seams or a drain's options. */
export async function simulate(seed, mutant = {}) {
  const [leaning, knows] = [LEANINGS, KNOWS].map((list) => list[seed % list.length]);
  const world = new World(seeded(seed), mutant, leaning, knows, seed % 5 < 2);
  // With reads of a few records, a pass has many batches in hand, and must put some down.
  world.hasSmallReads = seed % 7 < 2;
  if (world.hasSmallReads) DEFAULT_READ_LIMITS.maxReadBytes = world.random.pick([80, 240]);
  await world.machine.run(world.play()).finally(() =>
    DEFAULT_READ_LIMITS.maxReadBytes = maxReadBytes
  );
  return world.statistics();
}

class World {
  isFaulty = true;
  leases = new Set();
  agents = new Set();
  #failure = null;
  #mishaps = 0;
  #running = new Set();
  counts = {
    kills: 0,
    powerCuts: 0,
    retriesInAPass: 0,
    mixed: 0,
    exhausted: 0,
    ambiguous: 0,
    memoryChecks: 0,
    skipped: 0,
    sameBytes: 0,
    inOrder: 0,
  };
  /** Set once someone has added `--drop-key`. */
  #dropKeys;

  constructor(random, mutant, leaning, knows, hasPartitions) {
    // Up to 16 lines are remembered in the cursor, and more in `lines/`.
    this.hasLongLogs = leaning === "long logs";
    this.random = random;
    this.mutant = mutant;
    this.machine = new Machine(random);
    this.toFile = random.chance(0.2);
    this.knows = this.toFile ? null : knows;
    const isStore = this.knows === "records" || this.knows === "requests";
    this.carriesFiles = !this.toFile;
    this.idField = random.chance(0.2) ? "id" : undefined;
    this.deletes = random.chance(0.15);
    this.idempotentChance = random.pick([0, 0, 0.5, 1]);
    this.atLeastOnceChance = this.toFile ? 0 : random.pick([0, 0, 0, 0, 0.3, 1]);
    this.addsDropKey = !this.toFile && !this.idField && random.chance(0.2);
    // Requests that are in doubt must still be waiting when the option comes.
    this.unknownChance = 0;
    if (leaning === "a late --drop-key" && !this.toFile && !this.idField) {
      Object.assign(this, { addsDropKey: true, idempotentChance: 1, unknownChance: 0.5 });
    }
    // Their changes need --retarget, under which a slow pass would rightly stop dropping a key.
    this.stages = leaning === "stages" ? new Stages(this) : null;
    if (this.stages) this.addsDropKey = false;
    if (isStore) this.idempotentChance = 0;
    this.poison = random.chance(0.1) ? 2 : null;
    this.routes = random.chance(0.12) ? ["default", "second"] : ["default"];
    this.oracles = Object.fromEntries(this.routes.map((route) => [route, new Oracle()]));
    this.stores = Object.fromEntries(
      this.routes.map((
        route,
      ) => [route, isStore ? new Store(this, this.oracles[route]) : undefined]),
    );
    this.order = hasPartitions ? new Order(this) : null;
    this.producers = new Producers(this);
    // Each run leaves some things out, so that the rest meet more often.
    this.weights = Object.entries({
      drain: 4,
      agent: this.toFile || isStore ? 0 : 2,
      send: 2,
      resolve: 2,
      release: 1,
      recover: 1,
    })
      .flatMap(([name, weight]) =>
        name === "drain" || random.chance(0.6) ? Array(weight).fill(name) : []
      );
    this.faults = {
      kill: random.pick([0, 0.004, 0.012]),
      powerCut: random.pick([0, 0.002, 0.006]),
      error: random.pick([0, 0, 0.005]),
    };

    const { machine } = this;
    const { disk } = machine;
    const sendMakesSpool = this.weights.includes("send") && random.chance(0.3);
    for (const path of ["/srv", "/out", "/files", ...sendMakesSpool ? [] : [SPOOL]]) {
      disk.create(path, "directory");
    }
    for (const path of ["/", "/srv"]) disk.sync(disk.find(path));
    // A rotation may leave an `ambiguous` line, which nobody resolves until the end.
    const rotates = random.chance(0.4) && !this.order?.holdOnPark;
    machine.onCall = () => {
      if (!this.isFaulty || !random.chance(0.002)) return;
      if (rotates && random.chance(0.5)) this.producers.rotate();
      // A writer that does not keep its file open cannot be seen, so it may not race a deletion.
      else if (!this.deletes) this.producers.append(1);
    };
    machine.onPowerCut = (cut) => {
      this.counts.powerCuts++;
      this.#mishaps++;
      const spool = disk.find(SPOOL);
      if (spool) spool.isJournaled = true;
      try {
        this.producers.acrossPowerCut(cut);
      } catch (error) {
        this.#failure ??= error;
      }
      this.#checkMemory();
    };
    mutant.machine?.(machine);
  }

  /** Power cuts, and processes that did not end well. One that is killed asleep counts at once. */
  get mishaps() {
    return this.#mishaps + [...this.#running].filter(({ isAlive }) => !isAlive).length;
  }

  pathOf(route) {
    return `${SPOOL}/.spoolbox/routes/${route}`;
  }

  #checkMemory() {
    try {
      for (const route of this.routes) {
        this.counts.memoryChecks += checkMemory(this.machine.disk, this.pathOf(route));
      }
    } catch (error) {
      this.#failure ??= error;
    }
  }

  reading(route) {
    return {
      route,
      ttlSeconds: TTL,
      idField: this.idField,
      dropKeys: this.#dropKeys,
      from: this.routes.length > 1 ? "start" : undefined,
      ...this.stages?.options(),
      ...this.order?.options(),
    };
  }

  #output(route) {
    return decode(this.machine.disk.find(outputOf(route))?.data ?? new Uint8Array());
  }

  hasArrived(route, n) {
    return !this.toFile && this.oracles[route].arrivals.has(n);
  }

  /** Runs one process to its end, or its death. */
  async command(run) {
    const process = this.machine.spawn(this.isFaulty ? this.faults : {});
    process.seams = this.mutant.seams?.(process.seams) ?? process.seams;
    this.#running.add(process);
    try {
      const report = await run(process);
      this.machine.trace(process, "ends", report);
      if (!process.isAlive || report?.problems?.some(({ reason }) => EXPECTED.test(reason))) {
        this.#mishaps++;
      }
      const damage = report?.problems?.find(({ reason }) =>
        reason === "damaged" || reason === "ambiguous" && this.producers.doubtful.size === 0
      );
      demand(!damage, `Stuck: ${damage?.path}: ${damage?.message}`);
      return process.isAlive ? report : undefined;
    } catch (error) {
      this.#mishaps++;
      const isRefusal = errnoOf(error) !== null || error instanceof SpoolboxError &&
          (EXPECTED.test(error.code) ||
            /There is no process|has been dropping/.test(error.message));
      if (error === KILLED) this.counts.kills++;
      // This answer to `resolve` needs no fault, only a drain that runs beside it.
      else if (!(isRefusal && this.isFaulty) && !/still sending/.test(error.message)) {
        this.#failure ??= error;
      }
    } finally {
      this.#running.delete(process);
      this.machine.end(process);
      this.#checkMemory();
    }
  }

  #act(name, route) {
    return this.command(async (process) => {
      this.machine.trace(process, "is a", name, route);
      if (name === "drain") return await runDrain(this, process, route);
      if (name === "send") return await this.producers.send(process.seams);
      if (name === "resolve") return await runResolve(this, process, route);
      if (name === "release") return await runRelease(this, process, route);
      if (name === "recover") {
        return await recover(process.seams, SPOOL, { route, ttlSeconds: TTL });
      }
      this.agents.add(process);
      await runAgent(this, process, route);
    });
  }

  async play() {
    const { random, machine } = this;
    if (this.routes.length > 1) await this.#calmly(() => this.#makeRoutes());
    const running = [];
    for (let rounds = 4 + random.int(10); rounds > 0 && !this.#failure; rounds--) {
      if (random.chance(0.6)) this.producers.append(1 + random.int(6));
      if (this.hasLongLogs && random.chance(0.4)) this.producers.append(17);
      if (this.idField && random.chance(0.08)) this.producers.append(140);
      if (this.addsDropKey && random.chance(0.2)) this.#dropKeys = ["id"];
      running.push(this.#act(random.pick(this.weights), random.pick(this.routes)));
      await machine.sleep(random.pick([0.1, 3, 50, 50, 2 * TTL * 1000]));
      if (random.chance(0.05)) machine.clockOffsetMs += random.pick([-3_600_000, 3_600_000]);
      if (random.chance(this.faults.powerCut * 30)) machine.cutPower();
      const claims = `${this.pathOf("default")}/claims`;
      const names = [...machine.disk.find(claims)?.entries.keys() ?? []];
      if (names.length > 0 && random.chance(0.1)) {
        damageClaim(this, `${claims}/${random.pick(names)}`);
      }
    }
    await Promise.all(running);
    // It takes many passes for a request to be passed over.
    for (let passes = this.poison ? 10 : 0; passes > 0 && !this.#failure; passes--) {
      if (random.chance(0.3)) this.producers.append(2);
      await this.#act("drain", "default");
    }
    if (this.faults.powerCut > 0 && random.chance(0.5)) machine.cutPower();
    await this.#calmly(async () => {
      for (const route of this.routes) await this.#finish(route);
    });
  }

  async #calmly(work) {
    if (this.#failure) throw this.#failure;
    this.isFaulty = false;
    await work();
    this.isFaulty = true;
    if (this.#failure) throw this.#failure;
  }

  /** A route that came later could not be owed what had been deleted or evicted. */
  async #makeRoutes() {
    const { disk } = this.machine;
    if (!disk.find(SPOOL)) disk.create(SPOOL, "directory");
    disk.sync(disk.find("/srv"));
    for (const route of this.routes) await this.#act("drain", route);
  }

  async #finish(route) {
    const { machine, producers } = this;
    const oracle = this.oracles[route];
    if (!machine.disk.find(SPOOL)) return demand(producers.records.size === 0, "Lost: the spool");
    const settings = machine.disk.find(`${this.pathOf(route)}/route.json`);
    demand(
      !oracle.mustBeBound || settings && /"bound":\{/.test(decode(settings.data)),
      "Lost: the binding",
    );

    this.poison = null;
    producers.notice();
    const look = () =>
      this.command(({ seams }) => inspect(seams, SPOOL, { route, ttlSeconds: TTL }));
    let report;
    for (let tries = 0, holds = 0; tries < 4; tries++) {
      // In all, less than the week for which a discard is remembered.
      machine.monotonicMs += holds > 4 ? 900_000 : 3 * 3_600_000;
      await this.#act("drain", route);
      report = await look();
      if (this.#failure) throw this.#failure;
      if (this.order?.holdOnPark && report.pending > 0 && report.parked > 0 && holds++ < 500) {
        await this.#act("resolve", route);
        if (report.parkedByReason.ambiguous) {
          await this.command((process) => discardAmbiguous(this, process, route));
        }
        tries--;
      }
      // A pass may learn only as it reads that a power cut took lines. The next one records the gap.
      const gaps = report.problems.filter(({ reason }) => reason === "gap").length;
      if (report.claims.length + report.pending + report.backlogBytes + gaps === 0) break;
      await this.#act("release", route);
    }
    const { pending, inFlight, claims, backlogBytes, waiting } = report;
    // Only `send` may have written, and a power cut may take lines that a pass had seen.
    const problems = report.problems.filter(({ reason }) => !/no_field|past_gaps/.test(reason));
    const unread = backlogBytes -
      waiting.reduce((sum, { reason, bytes }) => sum + (reason === "unended_line" ? bytes : 0), 0);
    demand(
      pending + inFlight + claims.length + problems.length + unread === 0,
      `Stuck: ${JSON.stringify({ problems, claims, waiting, pending, inFlight, unread })}`,
    );
    const staging = machine.disk.find(`${SPOOL}/.spoolbox/bundles/staging`);
    demand(!staging?.entries.size, "Stuck: bytes of a dead request were not swept");

    await this.command(async ({ seams }) => {
      const ambiguous = (await allParked(seams, route)).filter((r) => r.reason === "ambiguous")
        .concat(oracle.discardedInDoubt);
      for (const { body } of ambiguous) {
        demand(
          producers.isDoubtful(numberOf(body)),
          `Parked as ambiguous with no cause: ${body}`,
        );
        this.counts.ambiguous++;
      }
      const parked = await parkedRecords(seams, route);
      // A producer's repeat of a record that was discarded in doubt parks in its turn, as does
      // a second sight of its line. If it never arrived, the repeat is sent, and may be rejected too.
      const isRepeat = ({ key, detail, body }) =>
        producers.repeated.has(numberOf(body)) && oracle.discards.has(key) &&
          !oracle.arrivals.has(numberOf(body)) ||
        detail.startsWith("Its id was discarded") &&
          (producers.repeated.has(numberOf(body)) || producers.isDoubtful(numberOf(body)));
      const back = parked.find((record) => oracle.resolved.has(record.key) && !isRepeat(record));
      demand(!back, `Repeated: ${back?.key} was resolved, and is parked again: ${back?.detail}`);
      this.counts.exhausted += parked.filter(({ reason }) => reason === "exhausted").length;
      const needless = (this.atLeastOnceChance === 1 || this.stores[route]) &&
        parked.find(({ detail }) => PLAIN_UNKNOWN.test(detail));
      demand(!needless, `Parked though repeats are safe: ${needless?.detail}`);
      const discarded = new Set();
      for (const [key, n] of oracle.discards) {
        if ((await lookUpKey(seams, SPOOL, key, { route })).state === "discarded") discarded.add(n);
      }
      if (this.toFile) this.#readOutput(route, parked);
      // A line in doubt uses up its id, so it stands for the record if that was dropped as its repeat.
      const known = new Set([
        ...oracle.arrivals.keys(),
        ...discarded,
        ...parked.map((r) => numberOf(r.body)),
      ]);
      parked.push(
        ...ambiguous.filter(({ key, body }) =>
          key === JSON.parse(body).id && !known.has(numberOf(body))
        ),
      );
      const placed = new Set([...known, ...parked.map((r) => numberOf(r.body))]);
      const owed = this.stages?.owed(route, producers.records, placed) ?? producers.records;
      oracle.balance(owed, parked, discarded, report, this.stores[route]);
    });
    const logs = [...machine.disk.find(`${this.pathOf(route)}/audit`)?.entries ?? []]
      .filter(([name]) => name.endsWith(".log")).map(([, node]) => decode(node.data));
    demand(
      logs.join("").split('"action"').length > oracle.decisions,
      "Lost: a line of the audit log",
    );
  }

  /** For a file, what arrived is what is in it at the end. */
  #readOutput(route, parked) {
    const oracle = this.oracles[route];
    const mayHoldHalfLines = parked.length > 0 || oracle.permits.size + oracle.discards.size > 0;
    for (const line of this.#output(route).split(/[\n\0]/)) {
      const isWhole = /^\{"n":\d+,[^{}]*\}$/.test(line);
      demand(isWhole || line === "" || mayHoldHalfLines, `Half a line in the file: ${line}`);
      if (isWhole) oracle.arrive(line, "", false);
    }
  }

  statistics() {
    return { ...this.counts, records: this.producers.records.size };
  }
}
