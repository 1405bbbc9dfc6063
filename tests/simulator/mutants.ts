/** Ways to spoil the protocol from outside, through the seams. The simulator must catch each. */
import { decode, encode } from "../../src/core/base/text.ts";
import { parseClaim } from "../../src/core/claim/parse.ts";
import { KILLED } from "./machine.ts";

function withClaimsReadAs(rewrite) {
  return {
    seams: (seams) => ({
      ...seams,
      files: {
        ...seams.files,
        readAll(path) {
          const bytes = seams.files.readAll(path);
          const claim = path.endsWith(".claim") ? parseClaim(decode(bytes)) : null;
          return claim?.kind === "malformed" ? encode(rewrite(claim, decode(bytes))) : bytes;
        },
      },
    }),
  };
}

export const POLICY_MUTANTS = {
  "unknown liveness read as dead": {
    seams: (seams) => ({
      ...seams,
      processes: {
        ...seams.processes,
        probe(pid) {
          const probe = seams.processes.probe(pid);
          return probe.state === "unknown" ? { state: "dead", startUsec: null } : probe;
        },
      },
    }),
  },
  "a lenient pid proving reuse": withClaimsReadAs((claim, text) =>
    text.replace(/"pid":[^,]+/, `"pid":${claim.candidatePid}`)
  ),
  "a malformed claim swept as torn": withClaimsReadAs(() => ""),
  "--at-least-once when nobody asked": { options: { atLeastOnce: true } },
  "--at-least-once ignored": { options: { atLeastOnce: false } },
  "a --where that nobody asked for": { stageOptions: { where: ["n>=0", "n!=1"] } },
  "a {time} that is filled in at each attempt": {
    sent: (line, { machine }) => line.replace(/(?<="addedTime":")[^"]*/, machine.monotonicMs),
  },
  "partitions that nobody keeps in order": {
    options: { partitionField: undefined, retarget: true },
  },
  "--hold-on-park ignored": { options: { holdOnPark: false, retarget: true } },
  "a doubt that is forgotten": { request: () => ({ attempt: 1 }) },
  "a doubt that is made up": { request: ({ attempt }) => ({ attempt: attempt + 1 }) },
  "an origin that changes with each attempt": {
    request: (request) => ({ origin: { ...request.origin(), writtenAt: request.attempt } }),
  },
};

/** Shared plumbing. A sync is named by these frames and by the first one that is not among them. */
const PLUMBING = /core\/(base\/(io|errors)|store\/batches\/marks_file)\.ts/;

/** Where in the production code the running sync was asked for. */
function syncSite() {
  Error.stackTraceLimit = 14;
  const frames = new Error().stack.split("\n").filter((frame) => frame.includes("/src/core/"));
  const last = frames.findIndex((frame) => !PLUMBING.test(frame));
  const places = frames.slice(0, last + 1).map((frame) => /src\/core\/(.*:\d+):/.exec(frame)[1]);
  const isDirectory = frames.some((frame) => frame.includes("syncPath"));
  // Any writer of marks that has to write them afresh does so in the one place.
  const isRewrite = frames.some((frame) => frame.includes("writeDurably")) &&
    places.at(-2).includes("marks_file");
  return `${places.at(isRewrite ? -2 : -1)} (${isDirectory ? "by path" : "written"})`;
}

const shapeOf = (path) => path.replace(/[0-9a-f]{16,}|\d+|default|second/g, "#");

/** Fills `sites` with the shapes of path that each place syncs. */
export function noticingSyncs(sites) {
  const notice = (path) => {
    const site = syncSite();
    sites.set(site, new Set([...sites.get(site) ?? [], shapeOf(path)]));
    return false;
  };
  return { machine: (machine) => machine.skipsSync = notice };
}

/**
 * A stack is slow to take, so it is taken only for paths of the right shape. The control has the
 * same power cuts, and does sync.
 *
 * Most is at stake just before a sync, so most of the cuts come before one of the next few. They
 * take from a directory all that the missing sync would have kept.
 */
export function withoutSync(site, shapes, isControl = false) {
  return {
    machine(machine) {
      const { disk, random } = machine;
      let syncsToCut = Infinity;
      machine.skipsSync = (path, process) => {
        const { faults } = process;
        const here = shapes.has(shapeOf(path)) ? syncSite() : null;
        // Recovery's syncs are for a process that died between a rename and its own sync.
        const isRecovery = site.startsWith("protocol/recover.ts");
        if (
          isRecovery && here && !here.startsWith("protocol/recover.ts") &&
          faults.kill !== undefined && random.chance(here.includes("marks_file") ? 0.7 : 0.1)
        ) {
          machine.end(process);
          throw KILLED;
        }
        if (here !== site) {
          // Once the faults have stopped, a process has none.
          if (syncsToCut-- !== 0 || faults.powerCut === undefined) return false;
          machine.cutPower();
          throw KILLED;
        }
        if (random.chance(0.3)) machine.mayCutSoon(0.7);
        syncsToCut = random.chance(0.6) ? random.int(random.pick([3, 10])) : Infinity;
        if (isControl) return false;
        for (const change of disk.find(path)?.changes ?? []) change.isKept = false;
        return true;
      };
    },
  };
}
