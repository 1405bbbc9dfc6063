import type { OpenProtocol } from "./protocol.ts";

export const otlp: OpenProtocol = () => {
  throw new Error("Not built yet");
};
