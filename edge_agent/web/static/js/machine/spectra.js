// The latest window against the baseline, the last minutes as a picture, and the bearing's lines.

import { lineChart } from "../charts/chart.js";
import { bands, extent, linear } from "../charts/scales.js";
import { spectrogram } from "../charts/spectrogram.js";
import { h } from "../dom.js";
import { decibels, hertz, words } from "../format.js";
import { panel, segments } from "./controls.js";

const LEVELS = [
  ["Steady", "steady"],
  ["Peak", "peak"],
];
const HARMONICS = [2, 3];
const RANGE_DB = 80;

export function spectraPanel(view, lost) {
  const { alarms } = view.detail;
  const [fault, sensor] = ["fault", "sensor"].map((kind) => alarms.find(({ alarm }) => alarm === kind));
  const wanted = view.channel ?? (fault.active ? fault.channel : null);
  const shown = view.spectra.find(({ channel }) => channel.number === wanted) ?? view.spectra[0];
  if (!shown) return panel("Spectra", null, h("p.muted", "There is no waveform to show."));

  const old = lost || sensor.active || view.detail.summary.state === "waiting";
  const channels = view.spectra.map(({ channel }) => [
    channel.name ?? `Channel ${channel.number}`,
    channel.number,
  ]);
  const picture = view.spectrograms.find(({ channel }) => channel === shown.channel.number);
  return panel(
    "Spectra",
    h(
      "div.tools",
      channels.length > 1 && segments(channels, shown.channel.number, (channel) => view.choose({ channel })),
      segments(LEVELS, view.level, (level) => view.choose({ level })),
    ),
    old && h("p.notice", "Not live. These are the last spectra that were measured."),
    h(
      "div.spectra",
      { class: old && "stale" },
      spectrumChart(shown[view.level]),
      picture && spectrogram(picture),
      shown.envelope &&
        envelopeChart(shown.envelope, fault.active && (fault.evidence.line?.defect ?? fault.diagnosis)),
    ),
  );
}

function spectrumChart({ frequencies_hz, levels_db, baseline_db, upper_db }) {
  const extra = upper_db ? [{ kind: "faint baseline", name: "95% of healthy", values: upper_db }] : [];
  return levelChart(frequencies_hz, levels_db, baseline_db, extra, {
    title: "Spectrum",
    x: bands(frequencies_hz),
  });
}

function envelopeChart({ step_hz, levels_db, baseline_db, lines_hz }, named) {
  // The bin at 0 Hz holds the envelope's mean, which says nothing.
  const xs = levels_db.map((_, bin) => bin * step_hz).slice(1);
  const marks = Object.entries(lines_hz)
    .sort(([, a], [, b]) => a - b)
    .flatMap(([defect, value], row) => {
      if (defect !== named) return [{ kind: "defect", name: words(defect), value, row }];
      const harmonics = HARMONICS.map((order) => ({ kind: "named", value: order * value, row: row + 1 }));
      return [{ kind: "named", name: `${words(defect)} ${hertz(value)}`, value, row }, ...harmonics];
    });
  const options = { title: "Envelope spectrum", x: linear(0, xs.at(-1), hertz), marks, headroom: 0.35 };
  return levelChart(xs, levels_db.slice(1), baseline_db?.slice(1), [], options);
}

function levelChart(xs, levelsDb, baselineDb, extra, { headroom = 0, ...options }) {
  const baseline = baselineDb ? [{ kind: "baseline", name: "baseline", values: baselineDb }] : [];
  const series = [...extra, ...baseline, { kind: "live", name: "now", values: levelsDb }];
  const [lowDb, highDb] = extent(series.flatMap(({ values }) => values));
  const floorDb = Math.max(lowDb, highDb - RANGE_DB);
  // Whole tens, so that the axis holds still from one window to the next.
  const y = linear(
    10 * Math.floor(floorDb / 10),
    10 * Math.ceil((highDb + 1 + headroom * (highDb - floorDb)) / 10),
  );
  const readout = (index) => {
    const change = baselineDb ? `, ${decibels(levelsDb[index] - baselineDb[index])} against baseline` : "";
    return `${hertz(xs[index])}: ${levelsDb[index]} dB${change}`;
  };
  return lineChart({ ...options, unit: "dB", xs, y, series, readout });
}
