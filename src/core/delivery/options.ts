/** How a drain sends. */
export interface SendingOptions {
  /** Records in a request: 1 by default, and many for a store, a file or stdout. */
  batch?: number | undefined;
  /** Bytes in a request, unless one record is longer. */
  batchBytes?: number | undefined;
  /** Requests at once. The default, 1, keeps the order; for OpenSearch and S3 it is 2. */
  concurrency?: number | undefined;
  /** The destination drops repeats of a key, so a request that may have arrived is sent again. */
  idempotent?: boolean | undefined;
  /** A repeat is better than a parked record, so what may have arrived is retried for ever. */
  atLeastOnce?: boolean | undefined;
  /** Records a second, kept across passes. It delays, and never drops. */
  rate?: number | undefined;
  /** Parks records as `expired` once they are known to be this old. */
  maxAgeSeconds?: number | undefined;
  /** Halves a rejected request until the records at fault are found. */
  splitRejected?: boolean | undefined;
  /** Stops after this many records. */
  maxRecords?: number | undefined;
  /** Starts nothing new after this long. */
  maxSeconds?: number | undefined;
  /** Once aborted, nothing new starts; requests in flight finish and are settled. */
  signal?: { readonly aborted: boolean } | undefined;
}

/** Whether someone has said that what may have arrived can be sent again. */
export function repeatsAreSafe({ idempotent, atLeastOnce }: SendingOptions): boolean {
  return Boolean(idempotent || atLeastOnce);
}
