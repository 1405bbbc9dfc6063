/** Which destination took each of a batch's records. A route may be retargeted half-way through one. */
import { lineReader, withFile } from "../../base/io.ts";
import type { Ledger } from "../batches/ledger.ts";
import { type MarkOf, parseMark } from "../batches/marks.ts";
import { foldMarks } from "../batches/marks_file.ts";
import type { Route } from "../route/route.ts";

/** A time in which the batch had one destination. */
interface Era {
  /** As in a reservation, so an agent has none. */
  sentTo: string | undefined;
  /** The ledger as it stood when the next one began. */
  ledger: Ledger;
}

export interface Takers {
  /** In order. Nearly always there is one. */
  all: (string | undefined)[];
  /** For a record that was delivered. */
  of(index: number): string | undefined;
}

export function takersOf(route: Route, number: number, ledger: Ledger): Takers {
  if (ledger.delivered === 0) return { all: [], of: () => undefined };
  const { files } = route.seams;
  const path = route.pathOf(number, "marks");
  // An owner's marks are exported before the next owner makes any.
  const hadOneOwner = ledger.exports === ledger.header.exports;
  const changes: { sentTo: string | undefined; offset: number }[] = [];
  withFile(files, path, "read", (file) => {
    for (const { mark, offset } of reservationsIn(lineReader(file))) {
      const { sentTo } = mark.facts;
      if (changes.length === 0 || changes.at(-1)!.sentTo !== sentTo) {
        changes.push({ sentTo, offset });
      }
      if (hadOneOwner) break;
    }
  });
  const bytes = changes.length > 1 ? files.readAll(path) : new Uint8Array();
  const eras = changes.map(({ sentTo }, at): Era => {
    const end = changes[at + 1]?.offset;
    return { sentTo, ledger: end && foldMarks(bytes.subarray(0, end)).ledger || ledger };
  });
  // A batch of moved records starts with a reservation under which nothing is sent.
  const took = eras.filter((era, at) =>
    era.ledger.delivered > (eras[at - 1]?.ledger.delivered ?? 0)
  );
  return {
    all: took.map(({ sentTo }) => sentTo),
    of: (index) => took.find((era) => era.ledger.stateOf(index) === "delivered")?.sentTo,
  };
}

/** Only these lines are parsed, since there are two others for each request. */
function* reservationsIn(
  lineAt: (offset: number) => Uint8Array,
): Generator<{ mark: MarkOf<"reserve">; offset: number }> {
  for (let offset = 0, line; (line = lineAt(offset)).length > 0; offset += line.length) {
    const mark = line[0] === "r".charCodeAt(0) ? parseMark(line, 0, line.length - 1) : null;
    if (mark?.kind === "reserve") yield { mark, offset };
  }
}
