// The present state of the three alarms, and what can be done about each.

import { h } from "../dom.js";
import { awaitsAcknowledgement, phaseText } from "../states.js";
import { commandForm, durationField, noteField, panel } from "./controls.js";

const HOUR_S = 3600;
const SHELVES = [
  ["1 hour", 1],
  ["8 hours", 8],
  ["1 day", 24],
  ["7 days", 168],
  ["30 days", 720],
].map(([text, hours]) => [`for ${text}`, hours * HOUR_S]);

export function alarmsPanel(view) {
  return panel(
    "Alarms",
    null,
    view.detail.alarms.map((status) => alarmRow(view, status)),
  );
}

/** The colour of an alarm or an event. */
export function tone({ alarm, severity }) {
  return alarm === "sensor" ? "sensor" : severity;
}

function alarmRow(view, status) {
  const { alarm, phase, active } = status;
  const unshelve = ({ note }) => ({ action: "unshelve", alarm, note });
  return h(
    "div.alarm",
    { key: alarm, role: "group", "aria-label": `${alarm} alarm`, "data-state": active && tone(status) },
    h(
      "div.line",
      h("h3", alarm),
      active && h("span.badge", status.severity),
      phase === "normal"
        ? h("span.muted", quietText(view.detail, alarm))
        : h("span.tag", { class: phase }, phaseText(status)),
    ),
    active && h("p", status.message),
    awaitsAcknowledgement(status) && acknowledging(view, status),
    phase === "shelved"
      ? commandForm(view, `unshelve ${alarm}`, unshelve, noteField(), h("button", "Unshelve"))
      : shelving(view, alarm),
  );
}

/** It covers what was shown when the user began to type, and no news that came while they did. */
function acknowledging(view, { alarm, event }) {
  const oninput = () => view.seenEvents.has(alarm) || view.seenEvents.set(alarm, event);
  const toCommand = ({ note }) => {
    const seen = view.seenEvents.get(alarm) ?? event;
    view.seenEvents.delete(alarm);
    return { action: "acknowledge", alarm, event: seen, note };
  };
  const fields = [noteField({ oninput }), h("button.primary", "Acknowledge")];
  return commandForm(view, `acknowledge ${alarm}`, toCommand, fields);
}

/** An alarm that cannot be raised says nothing about the machine. */
function quietText({ summary, alarms }, alarm) {
  if (alarm === "sensor") return "not raised";
  if (summary.state === "waiting" || alarms.some((each) => each.alarm === "sensor" && each.active))
    return "no data";
  if (alarm === "fault" && summary.state === "unjudged") return "not judged";
  return alarm === "vibration" && summary.velocity_mm_s == null ? "not measured" : "not raised";
}

function shelving(view, alarm) {
  const toCommand = ({ seconds, note }) => ({ action: "shelve", alarm, for_s: Number(seconds), note });
  const fields = [durationField("Shelve for", SHELVES, 8 * HOUR_S), noteField(), h("button", "Shelve")];
  return h(
    "details.fold.corner",
    h("summary", "Shelve…"),
    commandForm(view, `shelve ${alarm}`, toCommand, fields),
  );
}
