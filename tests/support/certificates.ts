/** A throwaway authority, with a certificate for localhost and one for a client. Needs openssl. */
export async function makeCertificates(box) {
  const make = (name, ...args) =>
    box.must([
      ...[
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
      ],
      ...[
        "-days",
        "2",
        "-subj",
        `/CN=${name}`,
        "-keyout",
        `${name}.key`,
        "-out",
        `${name}.pem`,
        ...args,
      ],
    ]);
  await make("ca");
  const signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"];
  await make("server", ...signed, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1");
  await make("client", ...signed, "-addext", "extendedKeyUsage=clientAuth");
  await make(
    "alone",
    "-addext",
    "basicConstraints=CA:FALSE",
    "-addext",
    "subjectAltName=DNS:localhost",
  );
  const file = (name) => `${box.path}/${name}`;
  const pair = (name) => ({
    cert: box.read(file(`${name}.pem`)),
    key: box.read(file(`${name}.key`)),
  });
  return {
    ca: file("ca.pem"),
    server: pair("server"),
    /** Self-signed; the second as `openssl req -x509` makes it, marked as an authority's. */
    selfSigned: [pair("alone"), pair("ca")],
    clientFlags: ["--cert-file", file("client.pem"), "--key-file", file("client.key")],
  };
}
