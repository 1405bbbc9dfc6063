/**
 * Matching: from the facts, one verdict for each file. It does no I/O. The rules are tried in
 * order, each on every file that is left, so a stronger claim to an entry always comes first.
 */
import { groupBy } from "../../base/group_by.ts";
import type { CursorEntry } from "../cursor.ts";
import type { Link, Seen } from "../facts.ts";

export type Kind =
  /** The same log: send the rest. */
  | "continued"
  /** All that is left of the log, which was read further than this goes. */
  | "remnant"
  /** The same log, changed: send the lines with no counterpart. */
  | "rewritten"
  /** The same, though the log lives on in another file too. */
  | "forked"
  /** The same log or a new one: park the shared lines, and send the rest. */
  | "in_doubt"
  /** Perhaps truncated, and grown again with the same lines: park those that its copy has. */
  | "regrown"
  /** The start of another file, which is the one to read. */
  | "copy"
  /** Such a copy, or else an earlier log that the other repeats: park it all. */
  | "repeated"
  /** A copy, all of whose lines were read from an original that has gone. */
  | "spent"
  /** Not known yet. */
  | "waiting"
  /** One of several that each start with all of a vanished log. */
  | "tied"
  /** A new log: send it all. An empty file counts, so that it is known by its inode if renamed. */
  | "new"
  /** The same, but what it gains next is compared with a vanished log, as during a `cp`. */
  | "new_so_far"
  /** None of ours. */
  | "ignored";

export interface Verdict {
  kind: Kind;
  /** The name of the rule that decided. */
  rule: string;
  /** To the entry that the verdict is about. */
  link: Link | null;
}

export interface Circumstances {
  /** The route has `--on-rewrite new`. */
  rewritesAreNew: boolean;
  /** The spool's directory is another than at the last pass, as after a move to another disk. */
  hasMoved: boolean;
  /** The families with a file that will soon be readable, such as a half-written gzip. */
  unsettled: ReadonlySet<string>;
}

/** What has been decided so far. */
export interface Board extends Circumstances {
  verdicts: ReadonlyMap<Seen, Verdict>;
  /** The file that has claimed each entry. */
  owners: ReadonlyMap<CursorEntry, Seen>;
  linksTo(entry: CursorEntry): readonly Link[];
}

export type Clause<About> = (about: About, board: Board) => boolean;

/** It fits a file if all its clauses hold: of the file, or of one of the file's links. */
export type Rule =
  & { name: string; kind: Kind; for: "inside" | "outside" | "any" }
  & ({ file: Clause<Seen>[] } | { link: Clause<Link>[] });

/** The file keeps the entry, so no other can have it. */
export const GOES_ON: readonly Kind[] = ["continued", "remnant", "rewritten"];

/** The file gets a new entry. */
export const STARTS_ANEW: readonly Kind[] = [
  "new",
  "new_so_far",
  "in_doubt",
  "forked",
  "regrown",
  "repeated",
];

export function kindOf(seen: Seen | undefined, { verdicts }: Board): Kind {
  return seen && verdicts.get(seen)?.kind || "ignored";
}

export function match(
  all: readonly Seen[],
  circumstances: Circumstances,
  rules: readonly Rule[],
): Board {
  const verdicts = new Map<Seen, Verdict>();
  const owners = new Map<CursorEntry, Seen>();
  let links: Map<CursorEntry, Link[]> | undefined;
  const linksTo = (entry: CursorEntry): Link[] =>
    (links ??= groupBy(all.flatMap((seen) => seen.links), (link) => link.entry)).get(entry) ??
      [];
  const board: Board = { ...circumstances, verdicts, owners, linksTo };

  let left = all;
  for (const rule of rules) {
    left = left.filter((seen) => {
      const verdict = tryRule(rule, seen, board);
      if (!verdict) return true;
      verdicts.set(seen, verdict);
      const entry = verdict.link?.entry;
      if (entry && GOES_ON.includes(rule.kind)) owners.set(entry, seen);
      return false;
    });
  }
  return board;
}

function tryRule(rule: Rule, seen: Seen, board: Board): Verdict | null {
  if (rule.for === (seen.file.role === "outside" ? "inside" : "outside")) return null;
  const { kind, name } = rule;
  if ("file" in rule) {
    return rule.file.every((holds) => holds(seen, board)) ? { kind, rule: name, link: null } : null;
  }
  const fitting = seen.links.filter((link) =>
    !(GOES_ON.includes(kind) && board.owners.has(link.entry)) &&
    rule.link.every((holds) => holds(link, board))
  );
  return fitting.length === 0 ? null : { kind, rule: name, link: fitting.reduce(likelier) };
}

/** What makes one entry likelier than another, weightiest first. A tie goes to the older. */
export const PREFERENCES: ((link: Link) => number | boolean)[] = [
  function isActive({ entry }) {
    return entry.retiredAt === undefined;
  },
  // A pass may have taken a file that was half copied for a new log, and have kept the old entry too.
  function hasNoTwinThatRead({ entry, seen }) {
    return entry.offset > 0 ||
      !seen.links.some((twin) =>
        (twin.isSameId || twin.entry.id === entry.id) && twin.hasPrint && twin.entry.offset > 0
      );
  },
  // A start line that every log shares must not outweigh a whole file.
  function knowsMore({ entry, hasPrint, lines }) {
    return hasPrint ? entry.print.bytes : lines?.shared ?? 0;
  },
  // gzip keeps the mtime.
  function hasItsMtime({ entry, seen }) {
    return entry.writtenMs === seen.file.stat.mtimeMs;
  },
  // Under `rotate 1`, a.log.1 is the copy of a.log, and not yesterday's a.log.1 again.
  function wasRenamed({ kin }) {
    return kin !== "name";
  },
];

function likelier(best: Link, other: Link): Link {
  const lead = PREFERENCES.map((of) => Number(of(other)) - Number(of(best))).find((by) => by !== 0);
  return (lead ?? 0) > 0 ? other : best;
}
