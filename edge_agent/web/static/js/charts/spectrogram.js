import { h } from "../dom.js";
import { duration } from "../format.js";
import { axes, figure } from "./chart.js";
import { bands, extent } from "./scales.js";

// From quiet to loud. Lightness rises throughout, so it reads without colour vision too.
const COLOURS = [
  [8, 10, 38],
  [62, 22, 112],
  [150, 44, 122],
  [230, 86, 90],
  [253, 168, 102],
  [252, 250, 190],
];
const RANGE_DB = { least: 20, most: 70 };

/** One column for each window. Snapshots stand side by side, however far apart they were taken. */
export function spectrogram({ times_s, frequencies_hz, levels_db }) {
  const [quietestDb, highDb] = extent(levels_db.flat());
  const lowDb = highDb - Math.min(Math.max(highDb - quietestDb, RANGE_DB.least), RANGE_DB.most);
  const before = (share) => times_s.at(-1) - times_s[Math.floor(share * times_s.length)];
  const ticks = [0, 0.5].map((at) => ({ at, text: `−${duration(before(at))}` }));
  const x = { ticks: [...ticks, { at: 1, text: "latest" }] };
  const paint = (canvas) => fill(canvas, levels_db, (levelDb) => (levelDb - lowDb) / (highDb - lowDb));
  return figure(
    { title: "Spectrogram", aside: [lowDb.toFixed(0), h("span.ramp"), `${highDb.toFixed(0)} dB`] },
    h("svg.plot", { role: "img", "aria-label": "Spectrogram" }, axes(x, bands(frequencies_hz))),
    h("canvas", { width: times_s.length, height: frequencies_hz.length, paint }),
  );
}

function fill(canvas, levelsDb, share) {
  const image = new ImageData(canvas.width, canvas.height);
  levelsDb.forEach((column, across) => {
    column.forEach((levelDb, band) => {
      image.data.set(colour(share(levelDb)), 4 * ((canvas.height - 1 - band) * canvas.width + across));
    });
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function colour(share) {
  const place = Math.min(Math.max(share, 0), 0.999) * (COLOURS.length - 1);
  const [from, to] = COLOURS.slice(Math.floor(place));
  return [...from.map((part, index) => part + (to[index] - part) * (place % 1)), 255];
}
