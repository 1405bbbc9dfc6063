/** Debian's nginx and its logrotate stanza. With SPOOLBOX_FULL=1 the kills run at full size. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { daemon } from "../support/daemons.ts";
import { exists, IS_FULL, range, reasons, scenario, until } from "../support/sandbox.ts";
import { freePort } from "../support/server.ts";
import { relocated, section, tick } from "./recipe.ts";

const SIZE = IS_FULL ? { kills: 20, requestsAKill: 4000 } : { kills: 4, requestsAKill: 200 };
const NEEDS = ["root", "nginx", "logrotate", "start-stop-daemon", "curl"];
const RECIPE = section("Debian's nginx");

/** Its log directory becomes the spool. `witness` gets each access line too, and is never rotated. */
async function debianNginx(box) {
  const port = freePort();
  box.spool = `${box.path}/var/log/nginx`;
  const [pid, witness] = [`${box.path}/nginx.pid`, `${box.path}/witness`];
  box.write("access.log", "", { mode: 0o640 });
  box.write("error.log", "", { mode: 0o640 });
  // The workers open the new log themselves, as www-data.
  await box.sh(`chmod 755 ${box.path} ../.. .. .; chown root:adm .; chown www-data:adm *.log`);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) =>
    `${name}_temp_path ${box.path}/${name};`
  );
  const config = box.write(
    `${box.path}/nginx.conf`,
    `daemon off; user www-data; worker_processes 2; pid ${pid}; events {}
    error_log ${box.spool}/error.log;
    http {
      ${temporary.join(" ")}
      access_log ${box.spool}/access.log; access_log ${witness};
      server { listen 127.0.0.1:${port} reuseport; return 204; }
    }`,
  );
  await daemon(box, ["nginx", "-p", box.path, "-e", "stderr", "-c", config], port);

  // The init script would signal the machine's own nginx, in this same way.
  const [installed, signal] = [box.read("/etc/logrotate.d/nginx"), "invoke-rc.d nginx rotate"];
  assertStringIncludes(installed, signal);
  const stanza = box.write(
    `${box.path}/stanza`,
    relocated(box, installed)
      .replace(
        signal,
        `/sbin/start-stop-daemon --stop --signal USR1 --pidfile ${pid} --name nginx`,
      ),
  );

  let asked = 0;
  const logged = () => box.read(witness).split("\n").slice(0, -1);
  return {
    logged,
    rotate: () => box.must(["logrotate", "--force", "--state", `${box.path}/status`, stanza]),
    /** curl counts in the URL. After a `#`, the number is not sent. */
    async ask(count, path = "/") {
      const url = `http://127.0.0.1:${port}${path}[${asked + 1}-${asked += count}]`;
      await box.must(["curl", "-sS", "--noproxy", "*", "--parallel", "--parallel-max", "4", url]);
      await until(() => logged().length === asked);
    },
  };
}

scenario("the nginx recipe works on Debian's owners, modes and stanza", NEEDS, async (box) => {
  const nginx = await debianNginx(box);
  for (const _ of range(0, 2)) await nginx.ask(1).then(nginx.rotate);
  await nginx.ask(1);
  assertEquals(
    await box.sh("stat -c '%n %U:%G %a' access.log access.log.2.gz"),
    "access.log www-data:adm 640\naccess.log.2.gz www-data:adm 640\n",
  );
  await assertRejects(
    () => tick(box, RECIPE.replace("--trust-user www-data", "")),
    Error,
    "--trust-user",
  );

  const records = await tick(box, RECIPE);
  assertEquals(
    records.filter(({ file }) => file === "access.log").map(({ file: _, ...rest }) => rest),
    nginx.logged().map((message) => ({ message, host: Deno.hostname() })),
  );
});

/** Kills a drain once `path` has changed that many times. Gives whether it was still running. */
async function killedAfter(box, flags, path, changes) {
  const watcher = Deno.watchFs(path);
  const drain = box.start("drain", ...flags);
  const watching = (async () => {
    for await (const { kind } of watcher) if (kind !== "access" && --changes === 0) drain.kill();
  })();
  const { code, signal, stderr } = await drain.done;
  watcher.close();
  await watching;
  assert(signal === "SIGKILL" || code === 0, stderr);
  return signal === "SIGKILL";
}

/**
 * Requests, rotations and drains all go on at once. The kills fall by turns while records are
 * written out, and ever later among the drain's changes to its state.
 */
async function storm(box, { path, kills, requestsAKill, destination }) {
  const nginx = await debianNginx(box);
  const [out, state] = [box.write(`${box.path}/out`, ""), `${box.path}/state`];
  Deno.mkdirSync(state, { mode: 0o700 });
  const flags = [
    ...["--include", "access.log", "--trust-user", "www-data", "--state", state],
    ...["--input", "text", "--add", "host={hostname}", "--batch", 10, ...destination(out)],
  ];
  await nginx.ask(requestsAKill, path);
  let claimsLeft = 0;
  for (let killed = 0, round = 0; killed < kills; round++) {
    assert(round < 3 * kills, "The drains keep ending before they are killed");
    const [watched, changes] = killed % 2 ? [state, 1 + 2 * killed] : [out, 1 + killed];
    const [wasKilled] = await Promise.all([
      killedAfter(box, flags, watched, changes),
      nginx.ask(requestsAKill / 2, path).then(() =>
        Promise.all([nginx.ask(requestsAKill / 2, path), round % 3 < 2 && nginx.rotate()])
      ),
    ]);
    if (wasKilled) killed++;
    if (box.files(state).some((path) => path.endsWith(".claim"))) claimsLeft++;
  }
  assert(claimsLeft >= kills / 2, `Only ${claimsLeft} kills found a batch being sent`);
  const last = await box.json("drain", ...flags);
  const { parked, gaps } = await box.json("inspect", "--state", state);
  assertEquals([last.code, reasons(last), parked, gaps.count], [0, [], 0, 0]);

  const surplus = new Map();
  const count = (line, by) => surplus.set(line, (surplus.get(line) ?? 0) + by);
  for (const line of nginx.logged()) count(line, -1);
  for (const line of box.read(out).split("\n").slice(0, -1)) {
    const { message, ...rest } = JSON.parse(line);
    assertEquals(rest, { host: Deno.hostname() });
    count(message, 1);
  }
  const sum = (sign) => [...surplus.values()].reduce((all, n) => all + Math.max(0, sign * n), 0);
  return { lost: sum(-1), repeated: sum(1), distinct: surplus.size };
}

for (const [lines, path] of [["unique", "/"], ["identical", "/#"]]) {
  scenario(
    `nginx's ${lines} lines reach a file once each, with their host, through logrotate and ${SIZE.kills} kills`,
    NEEDS,
    async (box) => {
      const destination = (out) => ["--to", `file:${out}`];
      const { lost, repeated, distinct } = await storm(box, { path, ...SIZE, destination });
      assertEquals([lost, repeated, exists(box.at("access.log.2.gz"))], [0, 0, true]);
      assertEquals(distinct < SIZE.requestsAKill, lines === "identical");
    },
  );
}

scenario("control: the same kill repeats lines under --at-least-once", NEEDS, async (box) => {
  // The first command outlives its drain, so the kill always finds a request in flight.
  const script =
    '[ -s "$0" ] && exec cat >> "$0"; cat >> "$0"; tail --pid $PPID -s 0.01 -f /dev/null';
  const destination = (out) => ["--at-least-once", "--", "sh", "-c", script, out];
  const { lost, repeated } = await storm(box, {
    path: "/#",
    kills: 1,
    requestsAKill: 20,
    destination,
  });
  assertEquals([lost, repeated], [0, 10]);
});
