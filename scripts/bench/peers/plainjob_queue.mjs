import Database from "better-sqlite3";
import { better, defineQueue } from "plainjob";

export const openQueue = (directory) =>
  defineQueue({ connection: better(new Database(`${directory}/db`)), serializer: String });
