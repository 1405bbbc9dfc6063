/** Compares JSON numbers exactly, so that 2^53 and 2^53+1 differ. */

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

export function isJsonNumber(text: string): boolean {
  return NUMBER.test(text);
}

/** Below 0 if `a` is the smaller, and 0 if they are equal. */
export function compareNumbers(a: string, b: string): number {
  // Rounding can make two numbers equal, but never swaps them.
  if (Number(a) !== Number(b)) return Number(a) < Number(b) ? -1 : 1;
  const [x, y] = [normalised(a), normalised(b)];
  if (x.sign !== y.sign || x.sign === 0) return x.sign - y.sign;
  if (x.exponent !== y.exponent) return x.exponent < y.exponent ? -x.sign : x.sign;
  return x.digits === y.digits ? 0 : x.digits < y.digits ? -x.sign : x.sign;
}

/** As 0.DIGITS times a power of ten, with no zero at either end of the digits. */
function normalised(text: string): { sign: number; digits: string; exponent: number } {
  const [, minus, whole = "", fraction = "", power = "0"] = NUMBER.exec(text)!;
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  if (first < 0) return { sign: 0, digits: "", exponent: 0 };
  let end = all.length;
  while (all[end - 1] === "0") end--;
  const exponent = whole.length - first + Number(power);
  return { sign: minus ? -1 : 1, digits: all.slice(first, end), exponent };
}

/** The value of up to 15 plain digits, which a double holds exactly; otherwise -1. */
export function smallWhole(bytes: Uint8Array): number {
  if (bytes.length > 15) return -1;
  let value = 0;
  for (let at = 0; at < bytes.length; at++) {
    const digit = bytes[at]! - 0x30;
    if (digit < 0 || digit > 9) return -1;
    value = value * 10 + digit;
  }
  return value;
}
