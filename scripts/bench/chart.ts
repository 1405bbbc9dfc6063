/** Bars on a logarithmic scale, with a line at twice the peer's rate. */
export function drawChart(bars: readonly { label: string; ratio: number }[]): string {
  const [left, width, pitch] = [420, 850, 30];
  const height = bars.length * pitch + 70;
  const x = (ratio: number): number => Math.round(left + 60 * Math.log2(Math.max(ratio, 0.5) * 2));
  const text = (at: number, y: number, words: string, anchor = "start"): string =>
    `<text x="${at}" y="${y}" text-anchor="${anchor}">${words}</text>`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    text(
      width / 2,
      22,
      "Records a second, as a multiple of the fastest peer in the same run",
      "middle",
    ),
    ...[1, 2, 4, 8, 16, 32].flatMap((ratio) => [
      `<path d="M${x(ratio)} 36V${height - 28}" stroke="${ratio <= 2 ? "#555" : "#ddd"}"/>`,
      text(x(ratio), height - 12, `${ratio}×`, "middle"),
    ]),
    ...bars.flatMap(({ label, ratio }, i) => [
      text(left - 8, 57 + i * pitch, label, "end"),
      `<rect x="${left}" y="${43 + i * pitch}" width="${
        x(ratio) - left
      }" height="20" fill="#2b6cb0"/>`,
      text(x(ratio) + 6, 57 + i * pitch, `${ratio.toFixed(1)}×`),
    ]),
    "</svg>\n",
  ].join("\n");
}
