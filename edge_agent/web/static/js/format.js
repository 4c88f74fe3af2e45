// Numbers and times, as people read them.

export const NOTHING = "–";
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function number(value) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  return value.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : 2);
}

export function decibels(change) {
  return `${change > 0 ? "+" : "−"}${Math.abs(change).toFixed(1)} dB`;
}

export function hertz(frequencyHz) {
  return frequencyHz >= 1000
    ? `${+(frequencyHz / 1000).toPrecision(3)} kHz`
    : `${+frequencyHz.toFixed(1)} Hz`;
}

export function duration(seconds) {
  const place = UNITS.findIndex(([, size]) => seconds >= size);
  if (place < 0) return "0 s";
  const [[unit, size], smaller] = UNITS.slice(place);
  const whole = Math.floor(seconds / size);
  const rest = smaller && whole < 10 ? Math.floor((seconds % size) / smaller[1]) : 0;
  return rest ? `${whole} ${unit} ${rest} ${smaller[0]}` : `${whole} ${unit}`;
}

export function age(seconds) {
  if (seconds == null) return "no data yet";
  return seconds < 2 ? "live" : `${duration(seconds)} ago`;
}

/** Takes an ISO 8601 string, or milliseconds. */
export function dateTime(time) {
  return DATE_TIME.format(new Date(time));
}

export function words(identifier) {
  return identifier.replaceAll("_", " ");
}
