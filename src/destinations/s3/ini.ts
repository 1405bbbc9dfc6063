/** The format of `~/.aws/config` and `~/.aws/credentials`. */

/** Names are in lower case. One that is indented under `s3 =` is `s3.NAME`. */
export type Section = ReadonlyMap<string, string>;

/** Lines before the first heading are in `default`, so a file of shell variables is read too. */
export function parseIni(text: string): Map<string, Section> {
  const sections = new Map<string, Map<string, string>>();
  let heading = "default";
  let parent: { name: string; indent: number } | null = null;
  for (const written of text.split(/\r\n?|\n/)) {
    const line = written.replace(/(^|\s)[#;].*/, "").trim();
    const title = /^\[(.*)\]/.exec(line)?.[1];
    const [, key, value = ""] = /^(?:export\s+)?(\w+)\s*(?:=|:(?!\S))\s*(.*)/.exec(line) ?? [];
    if (title !== undefined) {
      heading = title.replace(/["']/g, "").trim().replace(/\s+/, " ");
      parent = null;
    } else if (key === undefined) continue;
    const section = sections.get(heading) ?? new Map<string, string>();
    sections.set(heading, section);
    if (key === undefined) continue;

    const indent = written.search(/\S/);
    if (parent && indent <= parent.indent) parent = null;
    const name: string = (parent ? `${parent.name}.` : "") + key.toLowerCase();
    if (value === "") parent ??= { name, indent };
    else section.set(name, value.replace(/^(["'])(.*)\1$/, "$2"));
  }
  return sections;
}
