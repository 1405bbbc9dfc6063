/** Each store against the plainest way to load it, side by side in one run. */
import * as opensearch from "../../tests/support/opensearch.ts";
import * as postgres from "../../tests/support/postgres.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import * as seaweed from "../../tests/support/seaweed.ts";
