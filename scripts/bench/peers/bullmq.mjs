import { Queue, Worker } from "bullmq";
import { readFileSync } from "node:fs";
import process from "node:process";

const [path, mode, argument] = process.argv.slice(2);
const connection = { path };
const queue = new Queue("jobs", { connection });

if (mode === "fill") {
  await queue.obliterate({ force: true });
  const jobs = readFileSync(argument, "utf8").trimEnd().split("\n")
    .map((data) => ({ name: "job", data, opts: { removeOnComplete: true } }));
  for (let i = 0; i < jobs.length; i += 1000) await queue.addBulk(jobs.slice(i, i + 1000));
  process.exit(0);
}
const post = ({ data }) =>
  fetch(argument, { method: "POST", body: data }).then((reply) => reply.text());
// A killed worker's job is taken back after a second, and not after the usual 30.
const options = argument ? { lockDuration: 1000, stalledInterval: 500 } : { concurrency: 100 };
new Worker("jobs", argument ? post : async () => {}, { connection, ...options });
setInterval(async () => {
  const { waiting, active, failed } = await queue.getJobCounts("waiting", "active", "failed");
  if (waiting + active > 0) return;
  console.log(failed);
  process.exit(0);
}, 20);
