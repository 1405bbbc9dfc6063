export { checkWith, type Schema } from "../core/json/schema.ts";
