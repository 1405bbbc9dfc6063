import type { Seams } from "../../base/seams.ts";
import { NEWLINE } from "../../base/text.ts";
import { budgetTooSmall, fittingBytes, roomIn } from "../common/budget.ts";
import { exactText } from "./not_text.ts";
import { PagedFile, type PagePlace, type ReadOptions } from "./position.ts";

/** A part of a text file. */
export interface TextPage extends PagePlace {
  /** The bytes from `offset` to `nextOffset`. */
  text: string;
}

export function readPage(seams: Seams, path: string, options: ReadOptions = {}): TextPage {
  return PagedFile.use(seams, path, options, (file) => {
    const { offset } = file.start(options);
    const room = roomIn(options, { text: "", ...file.largestPlace(offset) });
    const bytes = file.read(offset, offset + room + 1);
    let length = fittingBytes(bytes, room);
    if (length === 0 && bytes.length > 0) throw budgetTooSmall();
    if (offset + length < file.size) {
      const lineEnd = bytes.lastIndexOf(NEWLINE, length - 1) + 1;
      if (lineEnd > length / 2) length = lineEnd;
    }
    const text = exactText(path, bytes.subarray(0, length), offset);
    return { text, ...file.place(offset, offset + length) };
  });
}
