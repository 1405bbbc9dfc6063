/** Changes one of the host's seams, for every call of the library, until the test ends. */
export function replace(box, seam, name, value) {
  const original = seam[name];
  box.defer(() => seam[name] = original);
  seam[name] = value;
}
