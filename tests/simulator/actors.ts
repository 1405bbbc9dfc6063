/** Those who run spoolbox: drains, agents and operators. */
import { decode, encode } from "../../src/core/base/text.ts";
import { claim } from "../../src/core/commands/claim/claim.ts";
import { complete } from "../../src/core/commands/claim/complete.ts";
import { drain } from "../../src/core/commands/drain/drain.ts";
import { inspect } from "../../src/core/commands/inspect/inspect.ts";
import { listParked } from "../../src/core/commands/inspect/look_up.ts";
import { release } from "../../src/core/commands/release.ts";
import { resolve } from "../../src/core/commands/resolve/resolve.ts";
import { fileDestination } from "../../src/core/store/batches/append_file.ts";
import { demand, numberOf } from "./oracle.ts";
import { attachmentOf, SPOOL } from "./producers.ts";

export const TTL = 60;
export const outputOf = (route) => `/out/${route}.jsonl`;
/** An `ambiguous` line is a second sight of a record, which must also be accounted for without it. */
const NOT_RECORDS = ["invalid", "too_complex", "ambiguous"];

function checkFiles(body, texts) {
  const { n, files } = JSON.parse(body);
  demand(String(texts) === (files ? attachmentOf(n) : ""), `Lost: the files of record ${n}`);
}

function checkDropped(line, { dropKeys = [] }) {
  demand(!dropKeys.some((name) => name in JSON.parse(line)), `Leaked: ${line}`);
}

/** Gives each outcome. An unknown one arrives or not, and a kill may come before or after. */
function network(world, process, route, options) {
  const { random, machine } = world;
  const oracle = world.oracles[route];
  const store = world.stores[route];
  const mayRepeat = options.idempotent || options.atLeastOnce;
  const keysSent = new Set();
  const inFlight = new Set();
  const refusal = (chance) =>
    world.isFaulty && random.chance(chance) ? { kind: "unavailable", detail: "refused" } : null;
  return {
    identity: "network",
    label: "network",
    carriesFiles: true,
    prepare() {
      const refused = refusal(0.02);
      return refused && Promise.resolve(refused);
    },
    probe: () => Promise.resolve(refusal(0.3)),
    dropsRepeatsOf: store && world.knows,
    async send(request) {
      const { key, body, files, count, attempt } = request;
      if (keysSent.has(key)) world.counts.retriesInAPass++;
      keysSent.add(key);
      const lines = decode(body).trimEnd().split("\n");
      const landed = world.order?.checkRequest(request, lines, inFlight);
      const isByRecord = world.knows === "records" || world.knows === "lists";
      const isMixed = isByRecord && random.chance(0.7);
      const whole = isMixed ? null : kindFor(world, lines);
      const kinds = lines.map((line) => whole ?? kindFor(world, [line]));
      machine.step(process);
      checkFiles(lines[0], files.map((file) => Array.from(file.chunks(), decode).join("")));
      for (const line of lines) {
        checkDropped(line, options);
        if (options.dropKeys) oracle.sentDropped.add(numberOf(line));
      }
      for (const [i, line] of lines.entries()) {
        world.stages?.checkSent(route, request.keyOf(i), line);
      }
      const arrives = (kind, some) =>
        kind === "delivered" || kind === "unknown" && !hasPoison(world, some) && random.chance(0.6);
      const seen = { attempt, origin: request.origin(), ...world.mutant.request?.(request) };
      if (isByRecord) {
        for (const [i, line] of lines.entries()) {
          const isStored = arrives(kinds[i], [line]);
          if (store) kinds[i] = store.takeRecord(seen, request.keyOf(i), line, kinds[i], isStored);
          else if (isStored) oracle.arrive(line, request.keyOf(i), mayRepeat);
        }
      } else if (arrives(whole, lines)) {
        if (store) store.takeRequest(seen.origin, lines);
        else for (const line of lines) oracle.arrive(line, key, mayRepeat);
        oracle.mustBeBound = true;
      }
      world.order?.checkArrivals(route, lines);
      // A pass with partitions looks for new records all through a long wait.
      const longMs = world.order && random.chance(0.9) ? 600 : 200_000;
      if (random.chance(0.5)) await machine.sleep(random.pick([0.1, 0.1, 2, longMs]));
      landed?.();
      machine.step(process, 2);
      const outcomeOf = (kind) => ({
        kind,
        detail: kind,
        tooLarge: count > 1 && random.chance(0.5),
        retryAfterSeconds: random.pick([undefined, undefined, 0.01, 60]),
        isInProgress: options.idempotent && attempt > 1 && random.chance(0.5),
        isOutage: random.chance(0.3),
        // Otherwise little that is in doubt would ever be parked, and so retried.
        ...store && kind === "unknown" && random.chance(0.3) && { isFinal: true, detail: "final" },
      });
      if (new Set(kinds).size > 1) world.counts.mixed++;
      return isMixed || kinds.includes("conflict") ? kinds.map(outcomeOf) : outcomeOf(whole);
    },
  };
}

function hasPoison(world, lines) {
  return lines.some((line) => numberOf(line) === world.poison);
}

function kindFor(world, lines) {
  const { random, isFaulty, unknownChance } = world;
  const isUnknown = isFaulty && unknownChance > 0 && random.chance(unknownChance);
  if (hasPoison(world, lines) || isUnknown) return "unknown";
  if (isFaulty && JSON.parse(lines[0]).p === world.order?.dead && world.order) return "unavailable";
  if (!isFaulty || random.chance(world.knows ? 0.6 : 0.8)) return "delivered";
  const others = ["unavailable", "misconfigured", "rejected", "rejected", "unknown", "unknown"];
  return random.pick(world.knows ? [...others, "unavailable", "unavailable"] : others);
}

export function runDrain(world, process, route) {
  const { random, isFaulty } = world;
  const sometimes = (chance, value) => isFaulty && random.chance(chance) ? value : undefined;
  const options = {
    ...world.reading(route),
    idempotent: world.toFile ? false : random.chance(world.idempotentChance),
    atLeastOnce: random.chance(world.atLeastOnceChance),
    batch: random.pick(world.knows ? [undefined, 3, 5, 20] : [undefined, undefined, 2, 5]),
    concurrency: world.toFile ? 1 : random.pick([1, 1, 3]),
    maxRecords: sometimes(0.3, 1 + random.int(4)),
    rate: world.order ? sometimes(0.15, 20) : undefined,
    splitRejected: random.chance(0.3),
    ignoreBackoff: random.chance(0.8),
    deleteFinishedSeconds: world.deletes ? 0 : undefined,
  };
  const destination = world.toFile
    ? fileDestination(process.seams, outputOf(route), 1)
    : network(world, process, route, options);
  const run = () =>
    drain(process.seams, SPOOL, destination, { ...options, ...world.mutant.options });
  return options.atLeastOnce ? world.oracles[route].whileAtLeastOnce(run) : run();
}

/** The agent outlives the commands that it runs, and may be slow for many TTLs. */
export async function runAgent(world, agent, route) {
  const { random, machine } = world;
  const idempotent = world.atLeastOnceChance === 1 || random.chance(world.idempotentChance);
  const options = {
    ...world.reading(route),
    ownerPid: agent.pid,
    idempotent,
    maxRecords: 1 + random.int(3),
  };
  agent.isHidden = random.chance(0.1);
  const lease = await world.command((process) => claim(process.seams, SPOOL, options));
  if (!lease?.token || !agent.isAlive) return;
  const held = { route, agent, token: lease.token, isProtected: true };
  world.leases.add(held);
  // As when later passes run as another user.
  agent.isHidden ||= random.chance(0.3);
  if (random.chance(0.4)) {
    damageClaim(world, `${world.pathOf(route)}/claims/${parseInt(lease.token)}.claim`);
  }

  const as = random.pick(["delivered", "delivered", "retry", "rejected", "unknown"]);
  machine.step(agent, 10);
  for (const { key, body, files } of lease.records) {
    checkFiles(body, files.map((path) => decode(machine.disk.find(path).data)));
    checkDropped(body, options);
    world.stages?.checkSent(route, key, body);
    if (as === "delivered" || as === "unknown" && random.chance(0.5)) {
      world.oracles[route].arrive(body, key, idempotent);
    }
  }
  world.order?.checkArrivals(route, lease.records.map(({ body }) => body));
  const retryAfterSeconds = as === "retry" && random.chance(0.3) ? TTL : undefined;
  await machine.sleep(random.pick([1, 5 * TTL * 1000]));
  machine.step(agent, 10);
  for (let times = 1 + random.int(2), tries = 0; times > 0 && tries < 3 && agent.isAlive; tries++) {
    const done = await world.command((process) =>
      complete(process.seams, SPOOL, lease.token, { route, as, retryAfterSeconds, ttlSeconds: TTL })
        .catch((error) => {
          if (error.code !== "stale_token") throw error;
          demand(!held.isProtected || !agent.isAlive, "Robbed: a live agent lost its claim");
        })
    );
    if (done) times--;
  }
}

/** Each form but the last three still points at its owner. */
const DAMAGE = [
  (text) => text.replace(/"pid":(\d+)/, '"pid":"0$1"'),
  (text) =>
    text.replace(/"pid":(\d+)/, '"pid":$1.0').replace(/"start_usec":\w+/, '"start_usec":999999'),
  (text) =>
    text.replace(/"pid":(\d+)/, '"pid":" $1"').replace(/"start_usec":\w+/, '"start_usec":999999'),
  (text) => text.replace(/"claimed_at":[\d.]+/, '"claimed_at":NaN'),
  (text) => text.replace(/"start_usec":\w+/, '"start_usec":-1'),
  (text) => text.replace(/"pid":[^,]+/, '"pid":true'),
  (text) => text.slice(0, 20),
  () => null,
];

export function damageClaim(world, path) {
  const { disk } = world.machine;
  const node = disk.find(path);
  if (!node || node.isDamaged) return;
  node.isDamaged = true;
  const form = world.random.int(DAMAGE.length);
  for (const lease of world.leases) {
    const isItsClaim =
      path === `${world.pathOf(lease.route)}/claims/${parseInt(lease.token)}.claim`;
    if (isItsClaim && form >= DAMAGE.length - 3) lease.isProtected = false;
  }
  const text = DAMAGE[form](decode(node.data));
  if (text === null) return disk.remove(path);
  disk.truncate(node, 0);
  disk.write(node, encode(text), 0);
}

export async function allParked(seams, route) {
  return (await listParked(seams, SPOOL, { route, maxBytes: 1e7 })).records;
}

export async function parkedRecords(seams, route) {
  return (await allParked(seams, route)).filter(({ reason }) => !NOT_RECORDS.includes(reason));
}

/** Says "delivered" only of what arrived, but may ask for a retry of anything. */
export async function runResolve(world, { seams }, route) {
  const { random } = world;
  const oracle = world.oracles[route];
  const as = random.pick(["retry", "retry", "delivered", "discarded"]);
  // To retry a part of an object is to ask for a second one.
  const picks = new Map();
  const isPicked = ({ key, request }) => {
    const name = world.knows === "requests" && request || key;
    if (name === key || !picks.has(name)) picks.set(name, random.chance(0.7));
    return picks.get(name);
  };
  const chosen = (await parkedRecords(seams, route)).filter((record) =>
    isPicked(record) && (as !== "delivered" || world.hasArrived(route, numberOf(record.body)))
  );
  if (chosen.length === 0) return;
  for (const { key, body } of chosen) {
    if (as === "retry") oracle.permit(numberOf(body));
    if (as === "discarded") oracle.discards.set(key, numberOf(body));
  }
  const keys = chosen.map(({ key }) => key);
  await resolve(seams, SPOOL, { route, keys, as, ttlSeconds: TTL });
  oracle.decisions++;
  if (as !== "retry") { for (const key of keys) oracle.resolved.add(key); }
}

/** A line in doubt holds its partition as any parked record does. It stands for its record from now on. */
export async function discardAmbiguous(world, { seams }, route) {
  const parked = (await allParked(seams, route)).filter(({ reason }) => reason === "ambiguous");
  if (parked.length === 0) return;
  const keys = parked.map(({ key }) => key);
  await resolve(seams, SPOOL, { route, keys, as: "discarded", ttlSeconds: TTL });
  world.oracles[route].discardedInDoubt.push(...parked);
}

export async function runRelease(world, { seams }, route) {
  const { claims } = await inspect(seams, SPOOL, { route, ttlSeconds: TTL });
  for (const { instance } of claims.filter((found) => !found.reclaimable)) {
    // `release` cannot see that a hidden or misnamed owner is alive. Then it is on the operator.
    const owners = [...world.agents].filter((agent) => agent.isAlive);
    const isAtRisk = owners.some((agent) => agent.isHidden) ||
      claims.some(({ kind }) => kind !== "valid");
    if (owners.length > 0 && isAtRisk) continue;
    await release(seams, SPOOL, { route, claim: instance, ttlSeconds: TTL });
    world.oracles[route].decisions++;
  }
}
