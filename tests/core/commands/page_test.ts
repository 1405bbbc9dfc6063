import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { gzipSync } from "node:zlib";
import { host, inspect, inspectParked, read, readPage, readRows } from "../../../mod.ts";
import { encode, toJson } from "../../../src/core/base/text.ts";
import { collect } from "../../support/collect.ts";
import { seeded } from "../../support/random.ts";
import { range, scenario, SPOOLBOX } from "../../support/sandbox.ts";

const lineBytes = (page) => encode(toJson(page)).length + 1;
const codeOf = (action) => assertThrows(action).code;

scenario("pages rebuild any UTF-8 file byte for byte, each inside its budget", (box) => {
  const pieces = [
    "a",
    "word ",
    "\n",
    "\r\n",
    '"',
    "\\",
    "\x01",
    "\x7f",
    "\u009b",
    "é",
    "€",
    "😀",
    "\ufeff",
    "\ufffd",
    "\u202e",
    "\n\0",
  ];
  for (const seed of range(0, 150)) {
    const random = seeded(seed);
    const favourite = random.pick(pieces);
    const text = Array.from(
      { length: random.int(1500) },
      () => random.chance(0.5) ? favourite : random.pick(pieces),
    ).join("");
    const path = box.write("text", text);
    const bytes = encode(text);
    const maxBytes = 110 + random.int(random.pick([10, 300, 5000]));
    let rebuilt = "";
    for (let page = read(path, { maxBytes });;) {
      assert(lineBytes(page) <= maxBytes, `seed ${seed}`);
      assertEquals(encode(page.text), bytes.subarray(page.offset, page.nextOffset));
      rebuilt += page.text;
      if (page.next === null) break;
      assert(page.nextOffset > page.offset);
      page = read(path, {
        maxBytes,
        ...random.chance(0.5) ? { next: page.next } : { offset: String(page.nextOffset) },
      });
    }
    assert(rebuilt === text, `seed ${seed}`);
  }
});

scenario(
  "the command's whole output fits, as JSON or as text, and says how to go on",
  async (box) => {
    const path = box.write("text", "a line \x1b[0m of é\n".repeat(5000));
    for (const args of [[], ["--json"], ["--max-bytes", "300"], ["--max-bytes", "300", "--json"]]) {
      const output = await box.must([...SPOOLBOX, "read", path, ...args]);
      assert(
        encode(output).length <= (args.includes("300") ? 300 : 16_384) && !output.includes("\x1b"),
      );
      assertStringIncludes(
        output,
        args.includes("--json") ? '"size":90000,"next":"' : "of 90000; more: --next ",
      );
    }
  },
);

scenario("a page is cut after a newline only in its second half", (box) => {
  assertEquals(
    read(box.write("late", `${"x".repeat(150)}\n${"y".repeat(900)}`), { maxBytes: 300 }).nextOffset,
    151,
  );
  assert(read(box.write("early", `x\n${"y".repeat(900)}`), { maxBytes: 300 }).nextOffset > 150);
});

scenario("a page of a 20 GiB file reads no more than a page of a small one", (box) => {
  const bytesRead = (size) => {
    const path = box.write("big", "text\n".repeat(10_000));
    Deno.truncateSync(path, size);
    let total = 0;
    const open = (name, mode) => {
      const file = host.files.open(name, mode);
      return {
        ...file,
        read: (into, position) => (total += into.length, file.read(into, position)),
      };
    };
    readPage({ ...host, files: { ...host.files, open } }, path, { offset: 1000 });
    return total;
  };
  assert(bytesRead(20 * 2 ** 30) <= bytesRead(50_000) && bytesRead(50_000) < 40_000);
});

scenario("a bad offset, a binary file and too small a budget are refused by name", (box) => {
  const path = box.write("text", "é!");
  assertEquals(
    [3, 4, -1, 1, 0.5, "x"].map((offset) => codeOf(() => read(path, { offset }))),
    [
      "offset_past_end",
      "offset_past_end",
      "negative_offset",
      "offset_in_character",
      "bad_offset",
      "bad_offset",
    ],
  );
  assertEquals(read(path, { offset: "2" }).text, "!");
  assertEquals(read(box.write("empty", "")), {
    text: "",
    offset: 0,
    nextOffset: 0,
    size: 0,
    next: null,
  });
  for (const bytes of [[0x89, 0x50, 0x4e, 0x47], [0x7f, 0x45, 0, 0]]) {
    assertEquals(codeOf(() => read(box.write("binary", Uint8Array.from(bytes)))), "binary");
  }
  assertEquals(codeOf(() => read(path, { maxBytes: 20 })), "budget_too_small");
});

scenario(
  "--next goes on after an append, and is refused after a rewrite or a replacement",
  (box) => {
    const text = "0123456789".repeat(100);
    const path = box.write("text", text);
    const { next, nextOffset } = read(path, { maxBytes: 300 });
    box.append(path, "more");
    assertEquals(read(path, { next }).text, `${text.slice(nextOffset)}more`);
    box.write(path, `X${text.slice(1)}`);
    assertEquals(codeOf(() => read(path, { next })), "changed");
    box.rename(box.write("new", text), path);
    assertEquals([codeOf(() => read(path, { next })), codeOf(() => read(path, { next: "junk" }))], [
      "changed",
      "bad_token",
    ]);
  },
);

async function allRows(path, maxBytes) {
  const rows = [];
  for (let next = undefined; next !== null;) {
    const page = await readRows(path, { maxBytes, next });
    assert(lineBytes(page) <= (maxBytes ?? 16_384));
    rows.push(...page.rows);
    next = page.next;
  }
  return rows;
}

scenario("rows follow the shape of the root, and keep big numbers exact", async (box) => {
  for (
    const [name, text, expected] of [
      ["a.json", '\ufeff[{"a":1}, 2, null, [3]]', '[{"a":1},2,null,[3]]'],
      ["a.json", ' "text"\n', '[{"value":"text"}]'],
      ["a.json", "9007199254740993", '[{"value":9007199254740993}]'],
      [
        "a.json",
        '{"a.b":[42],"a":{"b":[7]}}',
        '[{"section":"a.b","value":42},{"key":"a","value_type":"object"}]',
      ],
      [
        "a.json",
        '{"none":[], "\\u00e9" : true}',
        '[{"key":"none","value":[]},{"key":"é","value":true}]',
      ],
      ["a.json", "[]", '[{"value":[]}]'],
      ["a.jsonl", '{"a":[1]}', '[{"a":[1]}]'],
      [
        "a.log",
        '[1]\r\n\r\n{"b":2}\nbad\n',
        '[[1],{"b":2},{"invalid":true,"offset":15,"text":"bad"}]',
      ],
    ]
  ) assertEquals(toJson(await allRows(box.write(name, text))), expected);
  for (const text of ["[1,]", "[1 2]", '{"a" 1}', '{"a":}', "[1", "[1]]", "[}", "nope"]) {
    assertEquals([text, await readRows(box.write("bad.json", text)).catch((error) => error.code)], [
      text,
      "not_json",
    ]);
  }
});

scenario("rows go on from page to page, at any budget", async (box) => {
  const random = seeded(1);
  const value = (n) => random.pick([n, `é😀"\\\n${n}`, { n, list: [n, "]"] }, null, [[]]]);
  const [list, other] = [300, 40].map((count) => range(0, count).map(value));
  const expected = [
    ...list.map((value) => ({ section: "li\u2028st", value })),
    { key: "meta", value_type: "object" },
    { key: "n", value: 1 },
    ...other.map((value) => ({ section: "other", value })),
  ];
  const document = JSON.stringify({ "li\u2028st": list, meta: { list }, n: 1, other }, null, 1)
    .replaceAll("é", "\\u00e9");
  for (const maxBytes of [220, 333, 2000]) {
    assertEquals(await allRows(box.write("a.json", document), maxBytes), expected);
    assertEquals(await allRows(box.write("b.json", JSON.stringify(list)), maxBytes), list);
    assertEquals(
      await allRows(box.write("c.jsonl", list.map((v) => JSON.stringify(v)).join("\n")), maxBytes),
      list,
    );
  }
});

scenario(
  "a row or a body too large for a page is cut, with its size and where to read it",
  async (box) => {
    const long = JSON.stringify({ text: "é".repeat(400_000) });
    const path = box.write("a.json", `[1,${long},2]`);
    const [, cut, last] = await allRows(path, 500);
    assertEquals([cut.truncated, cut.size, last], [true, encode(long).length, 2]);
    assert(read(path, { offset: cut.offset }).text.startsWith(cut.text) && cut.text.length > 50);

    box.write("a.jsonl", `x${long}\n${"bad\n".repeat(300)}`);
    await collect(box.spool);
    const listed = [];
    for (let next = undefined; next !== null;) {
      const page = await inspectParked(box.spool, { maxBytes: 1000, next });
      assert(lineBytes(page) <= 1000);
      listed.push(...page.records);
      next = page.next;
    }
    const [{ truncated, size, readAt }] = listed;
    assertEquals([new Set(listed.map(({ key }) => key)).size, truncated, size], [
      301,
      true,
      encode(long).length + 1,
    ]);
    assertStringIncludes(read(readAt.file, { offset: readAt.offset }).text, "éééé");
    for (const args of [[], ["--json"]]) {
      assert(
        encode((await box.run("inspect", "--parked", "--max-bytes", 1000, ...args)).stdout)
          .length <= 1000,
      );
    }
  },
);

scenario("inspect's own lists keep to the budget, and go on", async (box) => {
  for (const n of range(0, 200)) Deno.symlinkSync("nowhere", box.at(`${n}.jsonl`));
  const paths = new Set();
  for (let next = undefined; next !== null;) {
    const page = await inspect(box.spool, { next });
    assert(lineBytes(page) <= 16_384 && page.problemCount === 200 && page.problems.length < 200);
    for (const { path } of page.problems) paths.add(path);
    next = page.next;
  }
  assertEquals(paths.size, 200);
});

scenario("a file that is not text is refused with the cause and the offset", async (box) => {
  const gz = box.write("a.jsonl.gz", gzipSync("{}\n"));
  assertThrows(() => read(gz), Error, "from byte 0: it is compressed with gzip");
  await assertRejects(() => readRows(gz), Error, "compressed with gzip");
  const latin1 = box.write("menu", Uint8Array.from([...encode("é\n\ufffd caf"), 0xe9, 10]));
  for (const offset of [0, 3]) assertThrows(() => read(latin1, { offset }), Error, "at byte 10.");
  assertEquals(read(latin1, { offset: 11 }).text, "\n");
});

scenario("an empty array is a row on whichever page it falls", async (box) => {
  const keys = range(0, 60).map((n) => `k${n}`);
  const path = box.write("a.json", `{${keys.map((key) => `"${key}": [ ]`).join(",")}}`);
  const rows = [];
  let page;
  do {
    page = await readRows(path, { maxBytes: 300, next: page?.next });
    rows.push(...page.rows);
  } while (page.next !== null);
  assertEquals(rows, keys.map((key) => ({ key, value: [] })));
});
