/** Keeps users' text as text in headers, and secrets out of what is kept and shown. */

/** Percent-encodes whatever a header cannot hold, and `%` itself. */
export function headerSafe(text: string): string {
  return /^[!-$&-~]*$/.test(text) ? text : text.replace(/[^!-$&-~]+/gu, encodeURIComponent);
}

/** Text with a stray `%` is taken as it stands. */
export function percentDecoded(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => new URLSearchParams(`x=${run}`).get("x")!);
}

/**
 * Servers echo what they were sent, in 404 pages and in errors. This hides each of `secrets`, and
 * each longer word of one, in such text.
 */
export function redactor(secrets: readonly string[]): (text: string) => string {
  return (text) => {
    const whole = secrets.flatMap((secret) => [secret, percentDecoded(secret)]);
    const words = whole.flatMap((secret) => secret.split(/[\s/?&;,:@"]|=(?=[^=])/));
    const hidden = [...whole.filter((s) => s.length >= 4), ...words.filter((s) => s.length >= 7)];
    return [...new Set(hidden)].sort((a, b) => b.length - a.length)
      .reduce((rest, secret) => rest.replaceAll(secret, "[hidden]"), text);
  };
}
