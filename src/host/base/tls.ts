/** What the runtimes have in common about TLS. */

/** The part of `node:tls` that tells which authorities are trusted. */
export interface Authorities {
  /** As PEM: the runtime's own, or those of the operating system. */
  getCACertificates(type?: "system"): string[];
}

export const TLS_REMEDIES = {
  untrusted:
    "The server's certificate is self-signed, or from an authority that is not trusted here. " +
    "Pass it, or its authority's, as --ca-file",
  otherName:
    "The server's certificate is for another name. Use a name that its subjectAltName lists",
  outOfDate:
    "The server's certificate is out of date, or this clock is wrong. Renew it, or set the clock",
  notTls: "The port does not speak TLS. Check it, and the scheme",
} as const;
