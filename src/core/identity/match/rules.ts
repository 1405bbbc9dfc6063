/**
 * What a file is. The first rule that fits decides. A verdict that takes an entry is
 * given only while no other file has it.
 */
import type { Link, Seen } from "../facts.ts";
import * as is from "./clauses.ts";
import type { Clause, Kind, Rule } from "./match.ts";

const byLink = (name: string, kind: Kind, ...link: Clause<Link>[]): Rule => (
  { name, kind, for: "inside", link }
);
const byFile = (name: string, kind: Kind, ...file: Clause<Seen>[]): Rule => (
  { name, kind, for: "inside", file }
);
const outside = (rule: Rule): Rule => ({ ...rule, for: "outside" });
const anywhere = (rule: Rule): Rule => ({ ...rule, for: "any" });

export const RULES: readonly Rule[] = [
  // The file that the entry had.
  byLink("a log is being appended to it", "waiting", is.appendedToHistory, is.stillInItsFile),
  byLink("it has had a vanished log appended", "rewritten", is.appendedToHistory),
  byLink("it is an older log with the last one appended", "rewritten", is.appendedToOlder),
  anywhere(byLink(
    "the same inode goes on",
    "continued",
    is.surelySameInode,
    is.startingWithAll,
    is.holdingAllSeen,
    is.notTruncatedSince,
    is.notExportedAgain,
    is.notSetAside,
    is.notCopiedOver,
  )),
  byFile("it cannot be read", "waiting", is.onHold),

  byFile("a file of its family is on its way", "waiting", is.inUnsettledFamily),
  byLink("it was moved with its spool", "continued", is.named, is.movedAsItWas),

  // Copies, and what a rotation makes.
  byLink("it is a copy that has begun to park", "continued", is.partlyParkedCopy),
  byFile(
    "it is a copy, or a log that the next one repeats",
    "repeated",
    is.copyOfAnOriginal,
    is.perhapsRepeated,
    is.notSecondForm,
  ),
  byFile("it is the start of its original", "copy", is.copyOfAnOriginal),
  byFile("it may be a copy of a file that cannot be read", "waiting", is.perhapsCopyOfUnreadable),
  byLink(
    "it is the rotated form",
    "continued",
    is.rotatedName,
    is.startingWithAll,
    is.notOutweighed,
    is.holdingAllSeen,
  ),
  byLink("it was a copy of a log that was read past it", "remnant", is.shortCopy),
  byFile("it was a copy, and its original has gone", "spent", is.copyWithNoOriginal),
  byFile("it was a copy", "copy", is.knownAsCopy),
  outside(
    byLink(
      "it is a neighbour that starts with all",
      "continued",
      is.startingWithAll,
      is.trustedNeighbour,
      is.notSetAside,
    ),
  ),
  outside(
    byLink(
      "it is a neighbour, copied before the last lines were read",
      "rewritten",
      is.onlyStart,
      is.trustedNeighbour,
      is.notSetAside,
    ),
  ),
  outside(byFile("it is none of ours", "ignored")),

  // A file under a known name, or of a known family.
  byFile("its copy suggests a truncation since", "regrown", is.perhapsTruncated),
  byLink("the route takes each rewrite for a new log", "new", is.exportedAgain),
  byLink("the old log may be in a file that cannot be read", "waiting", is.free, is.perhapsHidden),
  byLink(
    "it starts with all that was read under its name",
    "continued",
    is.lastUnderName,
    is.startingWithAll,
    is.notTruncatedSince,
    is.notOutweighed,
  ),
  byLink(
    "it is the rotated form, less some lines that were seen",
    "continued",
    is.rotatedName,
    is.startingWithAll,
    is.notOutweighed,
  ),
  byLink("it has proof", "rewritten", is.successor, is.proof),
  byLink("it repeats a file that is still to be read", "waiting", is.repeatingUnread),
  byLink(
    "it is so far only the start of what was read",
    "waiting",
    is.onlyStart,
    is.stillBeingWritten,
    is.successorOrProven,
  ),
  byLink("it has proof of an earlier log", "forked", is.sameFamily, is.proofBeyondOpening),

  // A file under another name.
  byLink("it ties with another", "tied", is.free, is.movedHere, is.tied),
  byLink("it starts with all of a log that has vanished", "continued", is.movedHere),

  // What is left.
  byLink("it shares some lines", "in_doubt", is.successorOrProven, is.sharingMoreThanOpening),
  byLink(
    "it shares some with a copy made beside it",
    "in_doubt",
    is.copiedAside,
    is.sharingMoreThanOpening,
  ),
  byLink("it has most of a log that has vanished", "in_doubt", is.free, is.mostlyThatLog),
  byLink(
    "it has the name of a log whose lines are forgotten",
    "in_doubt",
    is.free,
    is.unremembered,
  ),
  byLink("it shares too little so far", "new_so_far", is.successor, is.halfWritten),
  byFile("it is a new log", "new"),
];
