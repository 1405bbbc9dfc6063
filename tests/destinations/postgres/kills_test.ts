import { HOLDS_EACH_ONCE, holdsEachOnce } from "../../support/ordeal.ts";
import { start } from "../../support/postgres.ts";
import { scenario } from "../../support/sandbox.ts";

scenario(`PostgreSQL ${HOLDS_EACH_ONCE}`, ["postgres", "psql"], async (box) => {
  const store = await start(box);
  await holdsEachOnce(box, store, {
    ids: async () => (await store.sql("SELECT body->>'id' FROM records")).split("\n"),
    refusal: /unsupported Unicode escape sequence/,
    startsQuickly: true,
  });
});
