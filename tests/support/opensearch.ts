/** A real OpenSearch on loopback. It is slow to start, so a test file shares one. */
import { assert } from "@std/assert";
import { daemon } from "./daemons.ts";
import { exists, IS_ROOT, sleep } from "./sandbox.ts";
import { freePort } from "./server.ts";

const PREFIX = "/opt/spoolbox-stores";
const HOME = `${PREFIX}/libexec/opensearch`;

export const isInstalled = exists(`${HOME}/bin/opensearch`);

/**
 * Starts a server, and gives its index `records`. `index(name)` gives the same for another.
 *
 * @param isTimed For a benchmark: a larger heap, and the compiler that makes it slow to start.
 */
export async function start(box, { settings = {}, isTimed = false } = {}) {
  const directory = Deno.makeTempDirSync({ prefix: "opensearch-" });
  box.defer(() => Deno.removeSync(directory, { recursive: true }));
  const port = freePort();
  const origin = `http://127.0.0.1:${port}`;
  const heap = isTimed ? "1g" : "512m";
  const shipped = (name) => Deno.readTextFileSync(`${HOME}/config/${name}`);
  box.write(`${directory}/config/log4j2.properties`, shipped("log4j2.properties"));
  box.write(
    `${directory}/config/jvm.options`,
    shipped("jvm.options").replace(/.*logs\/.*/g, "").replace(/^(-Xm[sx]).*/gm, `$1${heap}`) +
      (isTimed ? "" : "\n-XX:TieredStopAtLevel=1\n"),
  );
  box.write(
    `${directory}/config/opensearch.yml`,
    Object.entries({
      "discovery.type": "single-node",
      "network.host": "127.0.0.1",
      "http.port": port,
      "transport.port": freePort(),
      "path.data": `${directory}/data`,
      "path.logs": `${directory}/logs`,
      "cluster.routing.allocation.disk.threshold_enabled": false,
      ...settings,
    }).map(([name, value]) => `${name}: ${value}\n`).join(""),
  );
  // OpenSearch will not run as root.
  const as = IS_ROOT ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];
  if (IS_ROOT) await box.must(["chown", "-R", "nobody", directory]);

  /** Gives the JSON of a reply, which must be a success. */
  async function api(method, path, body) {
    const headers = { "content-type": "application/json", connection: "close" };
    const response = await fetch(origin + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${path}: ${text}`);
    return JSON.parse(text);
  }

  let process;
  async function boot() {
    const env = {
      OPENSEARCH_JAVA_HOME: `${PREFIX}/lib/jvm`,
      OPENSEARCH_PATH_CONF: `${directory}/config`,
      OPENSEARCH_TMPDIR: directory,
    };
    const isReady = () =>
      api("GET", "/_cluster/health?wait_for_status=yellow").catch(() => sleep(100));
    // On a busy machine it takes minutes, and starting again would only add to them.
    const options = { env, cwd: "/", isReady, seconds: 300, signal: "SIGKILL" };
    process = await daemon(box, [...as, `${HOME}/bin/opensearch`], port, options);
  }

  function index(name) {
    const url = `${origin}/${name}`;
    /** Every document, as `_search` gives it. */
    async function hits(query = {}) {
      await api("POST", `/${name}/_refresh`);
      const all = [];
      let page = await api("POST", `/${name}/_search?scroll=1m`, {
        size: 10_000,
        sort: "_doc",
        ...query,
      });
      while (page.hits.hits.length > 0) {
        all.push(...page.hits.hits);
        page = await api("POST", "/_search/scroll", { scroll: "1m", scroll_id: page._scroll_id });
      }
      return all;
    }
    const storedKeys = async () => (await hits({ _source: false })).map(({ _id }) => _id);
    return { url, args: ["--to", url, "--protocol", "elasticsearch"], env: {}, hits, storedKeys };
  }

  await boot();
  await api("PUT", "/records", { mappings: { properties: { n: { type: "long" } } } });
  return {
    ...index("records"),
    origin,
    api,
    index,
    /** The index refuses it, since `n` is a number there. */
    badRecord: '{"n":"not a number"}',
    async restart() {
      await process.kill();
      await boot();
    },
  };
}
