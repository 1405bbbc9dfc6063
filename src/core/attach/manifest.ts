/** A bundle's manifest. The bundle's id is the SHA-256 of this file, so it needs no other sum. */
import * as z from "zod/mini";
import { MAX_REQUEST_FILES } from "../base/limits.ts";
import { Count } from "../base/sealed.ts";

/** Apart from the state's own, since a bundle's name is its manifest's hash. */
export const MANIFEST_FORMAT = 1;

export const MANIFEST = "manifest.json";

export const ManifestSchema = z.object({
  format: z.literal(MANIFEST_FORMAT),
  scope: z.nullable(z.string()),
  /** The paths that were named. They never leave the state directory. */
  sources: z.array(z.string()),
  members: z.array(z.object({
    path: z.string(),
    size: Count,
    sha256: z.string().check(z.regex(/^[0-9a-f]{64}$/)),
    source: Count,
  })).check(z.maxLength(MAX_REQUEST_FILES)),
});
export type Manifest = z.infer<typeof ManifestSchema>;

/** Whether the path stays below a directory, on any system that it may be written out on. */
export function isMemberPath(path: string): boolean {
  return !/^[a-z]:|[\\\0]/i.test(path) && path.split("/").every((part) => !/^\.{0,2}$/.test(part));
}

/** What is wrong with a manifest's members, or null. */
export function faultIn({ members, sources }: Manifest): string | null {
  const paths = new Set(members.map(({ path }) => path));
  if (paths.size < members.length) return "names a path twice";
  for (const { path, source } of members) {
    if (!isMemberPath(path)) return "has a path that leads outside it";
    if (source >= sources.length) return "has a member with no source";
    for (let end = 0; (end = path.indexOf("/", end + 1)) > 0;) {
      if (paths.has(path.slice(0, end))) return "has a file inside another file";
    }
  }
  return null;
}
