// A scale places values from 0 to 1 along an axis (`at`), and names some of them (`ticks`).

import { hertz } from "../format.js";

const DAY_S = 86_400;
const TIME_STEPS_S = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200].concat(
  [1, 2, 7, 14, 30, 91, 182, 365, 1826].map((days) => days * DAY_S),
);
const MOST_TICKS = 5;

const plain = (value) => String(+value.toPrecision(6));

export function linear(low, high, text = plain) {
  return scale((value) => (value - low) / (high - low), evenValues(low, high), text);
}

export function logarithmic(low, high) {
  const at = (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low);
  return scale(at, spreadOut(roundValues(low, high, high / low > 100 ? [1] : [1, 3]), at), plain);
}

/** Gives each band the same room, whether the bands are even or widen with frequency. */
export function bands(centresHz) {
  const last = centresHz.length - 1;
  const at = (frequencyHz) => {
    const above = centresHz.findIndex((centreHz) => centreHz > frequencyHz);
    if (above <= 0) return above ? 1 : 0;
    const [lowHz, highHz] = centresHz.slice(above - 1);
    return (above - (highHz - frequencyHz) / (highHz - lowHz)) / last;
  };
  const [lowHz, highHz] = [centresHz[0], centresHz[last]];
  const even = at((lowHz + highHz) / 2) < 0.6;
  return scale(
    at,
    even ? evenValues(lowHz, highHz) : spreadOut(roundValues(lowHz, highHz, [1, 2, 5]), at),
    hertz,
  );
}

/** Unix times, with ticks at round local times. */
export function time(fromS, toS) {
  const stepS = TIME_STEPS_S.find((each) => (toS - fromS) / each <= MOST_TICKS) ?? toS - fromS;
  const zoneS = new Date(toS * 1000).getTimezoneOffset() * 60;
  const ticks = multiples(fromS - zoneS, toS - zoneS, stepS).map((localS) => localS + zoneS);
  const clock = {
    hour: "2-digit",
    minute: "2-digit",
    second: stepS < 60 ? "2-digit" : undefined,
    hourCycle: "h23",
  };
  const day = { month: "short", day: "numeric", year: stepS > 30 * DAY_S ? "2-digit" : undefined };
  const text = (timeS) =>
    new Date(timeS * 1000).toLocaleString(undefined, (timeS - zoneS) % DAY_S ? clock : day);
  return scale((timeS) => (timeS - fromS) / (toS - fromS), ticks, text);
}

/** The lowest and the highest of the values that are known. */
export function extent(values) {
  const known = values.filter(Number.isFinite);
  return [
    known.reduce((a, b) => Math.min(a, b), Infinity),
    known.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

function scale(at, values, text) {
  return { at, ticks: values.map((value) => ({ at: at(value), text: text(value) })) };
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function evenValues(low, high) {
  const rough = (high - low) / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(rough));
  return multiples(low, high, power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999));
}

function roundValues(low, high, factors) {
  return multiples(Math.floor(Math.log10(Math.max(low, 1e-3))), Math.log10(high), 1)
    .flatMap((exponent) => factors.map((factor) => factor * 10 ** exponent))
    .filter((value) => value >= low && value <= high);
}

function spreadOut(values, at) {
  const roomy = (kept, value) => !kept.length || at(kept.at(-1)) - at(value) > 0.15;
  return values.reduceRight((kept, value) => (roomy(kept, value) ? [...kept, value] : kept), []);
}
