import { LineTexts } from "../base/lines_buffer.ts";
import type { Batch } from "../store/batches/batch.ts";
import type { MarksWriter } from "../store/batches/marks_file.ts";
import type { PartitionId } from "../store/batches/partitions.ts";
import type { Route } from "../store/route/route.ts";

/** A batch in a pass's hand, from its claim until it is settled. */
export class Turn {
  readonly route: Route;
  readonly number: number;
  readonly batch: Batch;
  readonly marks: MarksWriter;
  readonly texts: LineTexts;
  /** How many of its runs are in their partitions' queues. */
  queued = 0;
  inFlight = 0;
  /** The partitions that have records waiting in it, and will not send them in this turn. */
  readonly left = new Set<PartitionId>();
  /** Whether a request has asked for a scratch path. */
  hasScratch = false;

  constructor(route: Route, number: number, batch: Batch, marks: MarksWriter) {
    this.route = route;
    this.number = number;
    this.batch = batch;
    this.marks = marks;
    this.texts = new LineTexts(batch.lines);
  }
}
