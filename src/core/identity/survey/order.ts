/** The order in which files are read. Numbers in names count up or down, so times decide. */
import { groupBy } from "../../base/group_by.ts";
import { SAME_TIME_MS } from "../../base/limits.ts";
import type { SpoolFile } from "../../files/listing.ts";
import { hasNumberLast, isCompressedName, withoutNumber } from "../../files/names.ts";

export interface Member {
  file: SpoolFile;
  /** Its place in the last pass's order, if that pass knew it. */
  place: number | undefined;
}

/**
 * Groups files that one rotator may have made, as `app.log`, `app1.log` and `app.log.2`, and sorts
 * each group oldest first. Its key is the name with no number.
 *
 * @param members In name order.
 */
export function inSeries<T extends Member>(members: readonly T[]): Map<string, T[]> {
  const families = new Set(members.map(({ file }) => file.family));
  const series = groupBy(members, ({ file: { family } }) => {
    const { base, isDotted } = withoutNumber(family);
    // job-1.log and job-2.log are jobs, to be read in name order, unless there is a job.log too.
    return isDotted || families.has(base) ? base : family;
  });
  for (const [name, group] of series) if (group.length > 1) series.set(name, oldestFirst(group));
  return series;
}

/** What is known stays in its order, even if a late writer touches it. */
function oldestFirst<T extends Member>(group: T[]): T[] {
  const known = group.filter(({ place }) => place !== undefined).sort((a, b) =>
    a.place! - b.place!
  );
  const ordered: T[] = [];
  for (const member of [...known, ...byTime(group.filter(({ place }) => place === undefined))]) {
    let at = ordered.length;
    while (at > 0 && isOlder(member.file, ordered[at - 1]!.file)) at--;
    ordered.splice(at, 0, member);
  }
  return ordered;
}

/** Both its name and its time say so. */
function isOlder(file: SpoolFile, than: SpoolFile): boolean {
  return file.role !== "outside" && file.family === than.family && file.rank < than.rank &&
    (!isNumbered(file) || !hasOwnMtime(file) || file.stat.mtimeMs <= than.stat.mtimeMs);
}

function byTime<T extends Member>(inNameOrder: T[]): T[] {
  const files = inNameOrder.map(({ file }) => file);
  // A writer may still append to a.log.1 after a.log is made, so births that agree settle it.
  const birthsAgree = files.every(({ stat }, i) =>
    i === 0 || (files[i - 1]!.stat.birthMs ?? Infinity) < (stat.birthMs ?? 0)
  );
  const hasNumbers = files.some((file) => isNumbered(file) || file.family !== files[0]!.family);
  // A live file that alone has an mtime from before its birth was put back, as by `cp -p`.
  const putBack = files.filter(({ stat }) => stat.mtimeMs < (stat.birthMs ?? 0));
  const isLivePutBack = putBack.length === 1 && putBack[0] === files.at(-1);
  if (birthsAgree || !hasNumbers || isLivePutBack || !files.every(hasOwnMtime)) return inNameOrder;

  // Files that were written at about the same time stay in name order.
  const times = files.map(({ stat }) => stat.mtimeMs).sort((a, b) => a - b);
  const starts = times.filter((time, i) => i === 0 || time - times[i - 1]! > SAME_TIME_MS);
  const startOf = ({ file }: T): number => starts.findLast((time) => time <= file.stat.mtimeMs)!;
  return inNameOrder.map((member) => ({ member, start: startOf(member) }))
    .sort((a, b) => a.start - b.start).map(({ member }) => member);
}

function isNumbered(file: SpoolFile): boolean {
  return file.role === "outside" || hasNumberLast(file);
}

/** gzip and logrotate give a compressed file its source's mtime. Not every library does. */
function hasOwnMtime({ name, stat }: SpoolFile): boolean {
  return !isCompressedName(name) || stat.mtimeMs < (stat.birthMs ?? 0);
}
