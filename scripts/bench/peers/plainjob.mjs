import Database from "better-sqlite3";
import { readFileSync } from "node:fs";
import process from "node:process";
import { better, defineQueue, defineWorker, JobStatus } from "plainjob";

const [store, mode, argument] = process.argv.slice(2);
const quiet = () => {};
const logger = { error: quiet, warn: quiet, info: quiet, debug: quiet };
// A killed worker's job is taken back after a second, and not after the usual 30 minutes.
const impatient = mode === "work" && argument ? { timeout: 1000, maintenanceInterval: 500 } : {};
const queue = defineQueue({
  connection: better(new Database(store)),
  logger,
  serializer: String,
  ...impatient,
});
const count = (status) => queue.countJobs({ status });

if (mode === "fill") {
  queue.addMany("job", readFileSync(argument, "utf8").trimEnd().split("\n"));
  process.exit(0);
}
let left = count(JobStatus.Pending);
const finish = () => {
  if (left > 0 && !argument || count(JobStatus.Pending) + count(JobStatus.Processing) > 0) return;
  console.log(count(JobStatus.Failed));
  process.exit(0);
};
const post = ({ data }) =>
  fetch(argument, { method: "POST", body: data }).then((reply) => reply.text());
setInterval(finish, 200);
const onCompleted = () => --left === 0 && finish();
await defineWorker("job", argument ? post : quiet, {
  queue,
  logger,
  pollIntervall: 10,
  onCompleted,
}).start();
