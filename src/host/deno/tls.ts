import type { Authorities } from "../base/tls.ts";

/** Loaded on first use. */
export const nodeTls = (): Authorities => globalThis.process.getBuiltinModule("node:tls");
