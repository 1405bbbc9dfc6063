/** The cause and the remedy of a failed handshake, which the runtime gives only as a code. */

const FAULTS: [code: RegExp, words: string][] = [
  [
    /CaUsedAsEndEntity/,
    "The server's certificate is self-signed and marked as an authority's. Make it again with " +
    "basicConstraints=CA:FALSE, and pass it as --ca-file",
  ],
  [
    /UnknownIssuer|BadSignature/,
    "The server's certificate is self-signed, or from an authority that is not trusted here. " +
    "Pass it, or its authority's, as --ca-file",
  ],
  [
    /NotValidForName|not valid for name/,
    "The server's certificate is for another name. Use a name that its subjectAltName lists",
  ],
  [
    /Expired|NotValidYet|certificate expired|not valid yet/,
    "The server's certificate is out of date, or this clock is wrong. Renew it, or set the clock",
  ],
  [/corrupt message|InvalidContentType/, "The port does not speak TLS. Check it, and the scheme"],
];

export function explainTlsFault(message: string): string {
  const words = FAULTS.find(([code]) => code.test(message))?.[1];
  return words ? `${words} (${message})` : message;
}
