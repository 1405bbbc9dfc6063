/** The `Users` seam, from /etc/passwd and /etc/group. */
import { unless } from "../core/base/errors.ts";
import type { Users } from "../core/base/seams.ts";
import { system } from "./deno/system.ts";

const tables = new Map<string, string[][]>();

function table(name: "passwd" | "group"): string[][] {
  if (!tables.has(name)) {
    const text = unless("ENOENT", () => system.readText(`/etc/${name}`)) ?? "";
    tables.set(name, text.split("\n").map((line) => line.split(":")));
  }
  return tables.get(name)!;
}

function rowOf(name: "passwd" | "group", id: number): string[] | undefined {
  return table(name).find((row) => row[2] === String(id));
}

function idOf(list: "passwd" | "group", name: string): number | null {
  const id = /^\d+$/.test(name) ? name : table(list).find((row) => row[0] === name)?.[2];
  return id === undefined ? null : Number(id);
}

let uid: number | undefined;

export const users: Users = {
  get uid(): number {
    return uid ??= system.uid();
  },

  describe() {
    const sudoer = system.variable("SUDO_USER");
    const name = rowOf("passwd", this.uid)?.[0] ?? `uid ${this.uid}`;
    return sudoer ? `${name} (sudo from ${sudoer})` : name;
  },

  isPrivateGroup(uid, gid) {
    const user = rowOf("passwd", uid);
    const group = rowOf("group", gid);
    // In a container, accounts often have no names.
    if (!user || !group) return !user && !group && uid === gid;
    const members = [
      ...group[3]?.split(",").filter(Boolean) ?? [],
      ...table("passwd").filter((row) => row[3] === String(gid)).map((row) => row[0]),
    ];
    return group[0] === user[0] && members.every((member) => member === user[0]);
  },

  groupId: (name) => idOf("group", name),
  userId: (name) => idOf("passwd", name),
  userName: (uid) => rowOf("passwd", uid)?.[0] ?? null,
};
