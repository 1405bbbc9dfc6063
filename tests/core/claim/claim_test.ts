import { assertEquals } from "@std/assert";
import { candidatePid } from "../../../src/core/claim/candidate_pid.ts";
import { judgeClaim } from "../../../src/core/claim/judge.ts";
import { parseClaim } from "../../../src/core/claim/parse.ts";

const vectors = (name) =>
  Deno.readTextFileSync(new URL(`../../vectors/${name}.jsonl`, import.meta.url))
    .trimEnd().split("\n").map((line) => JSON.parse(line));
const bigint = (text) => text === null ? null : BigInt(text);

Deno.test("every parse vector gives its fields", () => {
  const cases = vectors("claim-parse");
  assertEquals(cases.length, 75);
  for (const { name, text, expect } of cases) {
    const rest = expect.kind === "torn"
      ? {}
      : { startUsec: bigint(expect.startUsec), backing: null, boot: null, namespace: null };
    assertEquals(parseClaim(text), { ...expect, ...rest }, name);
  }
});

Deno.test("every verdict vector gives its verdict", () => {
  const cases = vectors("claim-verdict");
  assertEquals(cases.length, 360);
  for (const vector of cases) {
    const verdict = judgeClaim(parseClaim(vector.text), {
      nowSeconds: vector.now,
      mtimeSeconds: vector.mtime,
      ttlSeconds: vector.ttl,
      probe: () => ({ state: vector.probe.state, startUsec: bigint(vector.probe.startUsec) }),
    });
    assertEquals(verdict.reclaimable, vector.reclaimable, JSON.stringify(vector));
  }
});

Deno.test("the lock, a running command and the boot come before the pid", () => {
  const judge = (fields, state, evidence) =>
    judgeClaim(parseClaim(JSON.stringify({ pid: 7, claimed_at: 0, ...fields })), {
      nowSeconds: state === "dead" ? 1e9 : 0,
      mtimeSeconds: 0,
      ttlSeconds: 300,
      probe: () => ({ state, startUsec: null }),
      ...evidence,
    }).reclaimable;
  assertEquals(judge({}, "dead", {}), true);
  assertEquals(judge({}, "dead", { lock: "held" }), false);
  assertEquals(judge({ backing: "lock" }, "dead", { lock: "free", commandRunning: true }), false);
  assertEquals(judge({ backing: "lock" }, "unknown", { lock: "free" }), true);
  assertEquals(judge({ backing: "lock" }, "unknown", {}), false);
  assertEquals(judge({ backing: "pid" }, "alive", { lock: "free" }), false);
  assertEquals(judge({ backing: "lock", pid: "7" }, "alive", { lock: "free" }), false);
  assertEquals(judge({ boot: "a" }, "alive", { bootId: "b" }), true);
  assertEquals(judge({ boot: "a" }, "alive", { bootId: "a" }), false);
});

Deno.test("the candidate pid is right for every code point as padding, separator and digit", () => {
  const spaces = new Set(
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" +
      "\u2028\u2029\u202f\u205f\u3000",
  );
  assertEquals(spaces.size, 25);
  // Unicode promises that decimal digits come in ascending tens, so counting them is an oracle.
  // ICU's numbering systems check that count.
  const digits = new Map();
  const characters = Array.from({ length: 0x110000 }, (_, point) => String.fromCodePoint(point));
  for (const c of characters) if (/\p{Nd}/u.test(c)) digits.set(c, digits.size % 10);
  for (const numberingSystem of Intl.supportedValuesOf("numberingSystem")) {
    const seven = new Intl.NumberFormat("en", { numberingSystem }).format(7);
    if (digits.has(seven)) assertEquals(digits.get(seven), 7, numberingSystem);
  }

  for (const c of characters) {
    const digit = digits.get(c);
    const expected = digit !== undefined
      ? [digit * 100 + 42, 420 + digit, 402 + digit * 10, digit || null]
      : spaces.has(c)
      ? [42, 42, null, null]
      : [c === "+" ? 42 : null, null, c === "_" ? 42 : null, null];
    const actual = [`${c}42`, `42${c}`, `4${c}2`, c].map(candidatePid);
    if (String(actual) !== String(expected)) assertEquals(actual, expected, escape(c));
  }
});

Deno.test("huge, deep and odd claims are read without throwing", () => {
  const claim = (pid, at = "1") => parseClaim(`{"claimed_at": ${at}, "pid": ${pid}}`);
  assertEquals(claim(`"${"0_".repeat(500_000)}7"`).candidatePid, 7);
  assertEquals(claim("[".repeat(200_000) + "]".repeat(200_000)).kind, "malformed");
  assertEquals(parseClaim(`"${'\\"'.repeat(500_000)}`).kind, "torn");
  assertEquals(claim("-NaN").kind, "torn");
  assertEquals(claim("1NaN").kind, "torn");
  assertEquals(claim("7", "9007199254740992.0").kind, "valid");
  assertEquals(claim("7", "9007199254740992.5").kind, "malformed");
  assertEquals(parseClaim('{"claimed_at":1,"pid":1.5,"p\\u0069d":7}').pid, 7);
});
