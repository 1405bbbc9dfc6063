import type { OpenProtocol } from "./protocol.ts";

export const elasticsearch: OpenProtocol = () => {
  throw new Error("Not built yet");
};
