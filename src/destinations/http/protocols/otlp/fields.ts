/** The fields of a LogRecord that a record's own members give, where they leave no doubt. */
import type { Member, ValueWriter } from "./values.ts";

type Field = "timeUnixNano" | "severityText" | "traceId" | "spanId";

const NAMES: Record<Field, string[]> = {
  timeUnixNano: ["time", "timestamp", "ts", "@timestamp"],
  severityText: ["level", "severity", "levelname", "log.level", "severity_text"],
  traceId: ["trace_id", "traceId", "trace.id"],
  spanId: ["span_id", "spanId", "span.id"],
};
const FIELDS = new Map(
  (Object.keys(NAMES) as Field[]).flatMap((field) => NAMES[field].map((name) => [name, field])),
);
/** `{"log": {"level": …}}` counts as `log.level` does. */
const PARENTS = new Set([...FIELDS.keys()].flatMap((name) => name.split(".").slice(0, -1)));

/**
 * Each takes a value as it is written. A level that is a number has no reading: 30 is pino's info
 * and Python's warning.
 */
const READERS: Record<Field, (json: string) => string | undefined> = {
  timeUnixNano: (json) => json[0] === '"' ? nanosOfDate(json) : nanosOfNumber(json),
  severityText: (json) => /^"(\w{1,32})"$/.exec(json)?.[1],
  traceId: (json) => /^"(?!0+")([\da-f]{32})"$/i.exec(json)?.[1]?.toLowerCase(),
  spanId: (json) => /^"(?!0+")([\da-f]{16})"$/i.exec(json)?.[1]?.toLowerCase(),
};
const LONGEST_VALUE = 64;

/** As in the examples of OpenTelemetry's data model for logs. */
// deno-fmt-ignore
const SEVERITIES = new Map(Object.entries({
  trace: 1, debug: 5, info: 9, information: 9, informational: 9, notice: 10, warn: 13, warning: 13,
  error: 17, err: 17, severe: 17, critical: 18, crit: 18, alert: 19, fatal: 21, panic: 21,
  emergency: 21, emerg: 21,
}));

/** As members of a JSON object, each followed by a comma. Two that disagree give nothing. */
export function fieldsOf(source: ValueWriter, members: readonly Member[]): string {
  const found: Partial<Record<Field, string | null>> = {};
  const all = [...members];
  for (const { name, start } of members) {
    if (!PARENTS.has(name)) continue;
    for (const inner of source.membersAt(start) ?? []) {
      all.push({ ...inner, name: `${name}.${inner.name}` });
    }
  }
  for (const { name, start, end } of all) {
    const field = FIELDS.get(name);
    if (!field || end - start > LONGEST_VALUE) continue;
    const value = READERS[field](source.asciiAt(start, end));
    if (value === undefined) continue;
    found[field] = found[field] === undefined || found[field] === value ? value : null;
  }
  const { timeUnixNano, severityText, traceId, spanId } = found;
  const severity = severityText && SEVERITIES.get(severityText.toLowerCase());
  return (timeUnixNano ? `"timeUnixNano":"${timeUnixNano}",` : "") +
    (severity ? `"severityNumber":${severity},` : "") +
    (severityText ? `"severityText":"${severityText}",` : "") +
    (traceId ? `"traceId":"${traceId}",` : "") +
    (traceId && spanId ? `"spanId":"${spanId}",` : "");
}

/** RFC 3339. With no offset, the zone would be a guess. */
function nanosOfDate(json: string): string | undefined {
  const [, day, time, fraction = "", zone] =
    /^"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:?\d\d)"$/i.exec(json) ?? [];
  if (day === undefined) return undefined;
  const seconds = Date.parse(`${day}T${time}${zone}`) / 1000;
  // `Date` takes 30 February for a day in March.
  const isDay = new Date(day).getUTCDate() === Number(day.slice(-2));
  // Receivers keep nanoseconds in an int64.
  if (!isDay || !(seconds > 0 && seconds < 2 ** 63 / 1e9 - 1)) return undefined;
  return seconds + fraction.padEnd(9, "0").slice(0, 9);
}

/** From 2001 to 2096, the number of digits tells seconds, milli-, micro- and nanoseconds apart. */
function nanosOfNumber(json: string): string | undefined {
  const [, whole, fraction = ""] = /^([1-3]\d{9}(?:\d{3}){0,3})(?:\.(\d+))?$/.exec(json) ?? [];
  return whole && (whole + fraction).padEnd(19, "0").slice(0, 19);
}
