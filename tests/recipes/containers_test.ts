import { assertEquals } from "@std/assert";
import { ensureDirSync } from "@std/fs";
import { dirname } from "@std/path";
import { collect } from "../support/collect.ts";
import { exists, range, reasons, scenario, until } from "../support/sandbox.ts";
import { dockerContainer, podContainer } from "./containers.ts";
import { section, tick } from "./recipe.ts";

const RUNTIMES = { Docker: dockerContainer, Kubernetes: podContainer };

/** Makes the recipe's directory the spool. `pass` reads it as the recipe does, through the library. */
function following(box, heading) {
  const recipe = section(heading);
  const [, spool, include, state, input] =
    /drain (\S+) --include '(\S+)' --state (\S+)\s+\\\s+--input (\w+)/.exec(recipe);
  box.spool = box.path + spool;
  box.state = box.path + state;
  ensureDirSync(dirname(box.state));
  const options = { include: [include], state: box.state, input };
  const messages = [];
  const pass = async () => {
    const report = await collect(box.spool, options);
    messages.push(...report.got.map((record) => JSON.parse(record).message));
    return reasons(report);
  };
  return { recipe, options, messages, pass };
}

for (const [heading, start] of Object.entries(RUNTIMES)) {
  scenario(`the ${heading} recipe works, and its idle tick opens no log`, async (box) => {
    const { recipe } = following(box, heading);
    const web = start(box, "web");
    web.print("started\n");
    web.print("failed\n", "stderr");
    web.print('{"level":');
    Array.from(web.rotate());
    web.print("30}\n");
    Array.from(web.rotate());
    const added = { [heading === "Docker" ? "host" : "node"]: Deno.hostname(), file: web.file };
    assertEquals(
      (await tick(box, recipe)).map(({ file, time, ...rest }) => ({
        ...rest,
        file,
        time: time.slice(0, 10),
      })),
      [
        { message: "started", stream: "stdout" },
        { message: "failed", stream: "stderr" },
        { level: 30, stream: "stdout" },
      ].map((record) => ({ ...record, ...added, time: "2027-01-15" })),
    );

    // The note is written only by a pass that has opened nothing.
    await until(async () => {
      assertEquals(await tick(box, recipe), []);
      return box.read(`${box.state}/routes/default/quiet.json`).includes(web.file);
    });
  });

  scenario(`${heading}: a pass at any step of a rotation sends each line once`, async (box) => {
    const { messages, pass } = following(box, heading);
    // One container for each step. It stands still there while a pass runs, with lines unread.
    const containers = range(0, 8).map((n) => start(box, `web-${n}`));
    const rounds = range(0, 5);
    for (const round of rounds) {
      const rotations = containers.map((container, n) => {
        container.print(round === 0 ? `${n} 0 split\n` : "split\n");
        container.print(`${n} ${round} whole\n`);
        container.print(`${n} ${round + 1} `);
        const rotation = container.rotate();
        for (const _ of range(0, n + 1)) rotation.next();
        return rotation;
      });
      assertEquals(await pass(), []);
      for (const rotation of rotations) Array.from(rotation);
    }
    for (const container of containers) container.print("split\n");
    assertEquals(await pass(), []);
    containers.forEach((_, n) =>
      assertEquals(messages.filter((message) => message.startsWith(`${n} `)), [
        ...rounds.flatMap((round) => [`${n} ${round} split`, `${n} ${round} whole`]),
        `${n} ${rounds.length} split`,
      ])
    );
    assertEquals(messages.length, containers.length * (2 * rounds.length + 1));
  });

  scenario(`${heading}: containers come and go with no alarm`, async (box) => {
    const { messages, pass } = following(box, heading);
    let old = null;
    for (const n of range(0, 4)) {
      // Each opens with the same line. A pod's second container is its first one, restarted.
      const next = start(box, heading === "Docker" ? `web-${n}` : `web-${n >> 1}`, n % 2);
      for (const text of ["listening", `work ${n}`]) {
        next.print(`${text}\n`);
        if (n > 0 && text === "listening") Array.from(next.rotate());
        assertEquals(await pass(), []);
      }
      for (const _ of old?.remove() ?? []) assertEquals(await pass(), []);
      old = next;
    }
    assertEquals(messages, range(0, 4).flatMap((n) => ["listening", `work ${n}`]));
    Array.from(old.remove());
    assertEquals(await pass(), []);
    assertEquals((await box.run("inspect", "--state", box.state, "--check")).code, 0);
  });

  scenario(`control: a ${heading} log that is removed with lines unread is a gap`, async (box) => {
    const { options, pass } = following(box, heading);
    const web = start(box, "web");
    for (const n of range(0, 3)) web.print(`${n}\n`);
    await collect(box.spool, { ...options, maxRecords: 1 });
    Array.from(web.remove());
    assertEquals(await pass(), ["gap"]);
  });
}

/** conmon, with a runtime that starts `cat` in place of a container. */
async function conmon(box, log) {
  const bundle = `${box.path}/bundle`;
  const runtime = box.write(
    `${bundle}/runtime`,
    `#!/bin/sh\ncat ${bundle}/stdin &\nprintf $! > ${bundle}/pid\n`,
    { mode: 0o755 },
  );
  await box.must(["mkfifo", `${bundle}/stdin`]);
  const { exited } = box.exec([
    ...["conmon", "--sync", "--cid", "c".repeat(64), "--cuuid", "c", "--name", "app"],
    ...["--runtime", runtime, "--bundle", bundle, "--container-pidfile", `${bundle}/pid`],
    ...["--socket-dir-path", box.path, "--log-path", `k8s-file:${box.at(log)}`],
  ]);
  // `cat` runs for as long as this is open.
  const stdin = await Deno.open(`${bundle}/stdin`, { write: true });
  box.defer(() => (stdin.close(), exited));
  return {
    async print(text) {
      box.append(`${bundle}/stdin`, text);
      await until(() => box.read(log).trimEnd().endsWith(text.trimEnd().slice(-3)));
    },
    reopen: () => box.append(`${bundle}/ctl`, "2 0 0\n"),
  };
}

scenario(
  "conmon's partial lines are joined across kubelet's rotations",
  ["conmon"],
  async (box) => {
    const { recipe } = following(box, "Kubernetes");
    const { file, rotate } = podContainer(box, "web");
    const { print, reopen } = await conmon(box, file);
    const messages = async () => (await tick(box, recipe)).map(({ message }) => message);
    // conmon cuts at 8 KiB, which falls inside a character.
    const long = "€".repeat(10_000);
    await print("started\n");
    await print(`${long}one`);
    assertEquals(await messages(), ["started"]);
    for (const text of ["two", "three\n"]) {
      Array.from(rotate(reopen));
      await until(() => exists(box.at(file)));
      await print(text);
    }
    assertEquals(await messages(), [`${long}onetwothree`]);
  },
);
