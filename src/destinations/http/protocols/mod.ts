/** What `--protocol` can name. */
import { elasticsearch } from "./elasticsearch.ts";
import { jsonArray } from "./json_array.ts";
import { otlp } from "./otlp.ts";

export const PROTOCOLS = { "json-array": jsonArray, elasticsearch, otlp };
