/** A small seeded generator (mulberry32), so that a failing case can be run again. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const next = () => {
    let t = state = (state + 0x6d2b79f5) | 0;
    t = Math.imul(t ^ (t >>> 15), t | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
  const int = (below) => Math.floor(next() * below);
  return { next, int, chance: (p) => next() < p, pick: (items) => items[int(items.length)] };
}
