/** The trusted authorities. Node has `getCACertificates` only from 22.15, so 20 reads the files. */
import fs from "node:fs";
import process from "node:process";
import tls from "node:tls";
import { unless } from "../../core/base/errors.ts";
import { once } from "../base/builtins.ts";
import type { Authorities } from "../base/tls.ts";

/** Where Debian, Red Hat and SUSE keep the system's, and then Alpine and macOS. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

function certificatesIn(path: string | undefined): string[] {
  const text = path && unless(["ENOENT", "EACCES"], () => fs.readFileSync(path, "latin1"));
  return text?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

const own = once(() => [
  ...tls.rootCertificates,
  ...certificatesIn(process.env.NODE_EXTRA_CA_CERTS),
]);
const ofTheSystem = once(() =>
  certificatesIn(process.env.SSL_CERT_FILE || BUNDLES.find((path) => fs.existsSync(path)))
);

export const nodeTls = (): Authorities =>
  tls.getCACertificates as unknown ? tls : {
    getCACertificates: (type) => type === "system" ? ofTheSystem() : own(),
  };
