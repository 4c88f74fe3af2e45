// The alarm log: each alarm from its raising on, with its evidence, its clip and its label.

import { getFile } from "../api.js";
import { h, redraw } from "../dom.js";
import { dateTime, words } from "../format.js";
import { tone } from "./alarms.js";
import { commandForm, explain, noteField, panel } from "./controls.js";
import { evidenceList } from "./evidence.js";

const FIRST_EPISODES = 8;
const FALSE_ALARM = "false alarm";
// Mirrors `Label` in control.py, so that the browser can explain a refusal in the user's language.
const LABEL_PATTERN = String.raw`\s*[\p{L}\p{N}_]([\p{L}\p{N}_ .\(\)\-]*[\p{L}\p{N}_\)])?\s*`;

export function episodesPanel(view) {
  const { episodes, detail } = view;
  const shown = view.allEpisodes ? episodes : episodes.slice(0, FIRST_EPISODES);
  const known = [
    FALSE_ALARM,
    ...(detail.model?.labels.slice(1) ?? []),
    ...episodes.map(({ label }) => label),
  ];
  return panel(
    "Alarm log",
    episodes.length > 0 && h("a", { href: view.path("/events.csv"), download: true }, "CSV"),
    shown.length ? shown.map((episode) => entry(view, episode)) : h("p.muted", "No alarm has been raised."),
    shown.length < episodes.length &&
      h("button.more", { onclick: () => view.choose({ allEpisodes: true }) }, `Show all ${episodes.length}`),
    h(
      "datalist",
      { id: "labels" },
      [...new Set(known)].map((value) => value && h("option", { value })),
    ),
  );
}

/** The events that tell what was measured, as opposed to what people did about it. */
export function findings({ events }) {
  return events.filter(isFinding);
}

function isFinding({ state }) {
  return state === "raised" || state === "escalated";
}

function entry(view, episode) {
  const found = findings(episode).at(-1);
  const cleared = episode.events.some(({ state }) => state === "cleared");
  return h(
    "details.episode",
    { key: episode.id, "data-state": tone(found) },
    h(
      "summary",
      h(
        "span.line",
        h("b", episode.alarm, found.diagnosis && `: ${words(found.diagnosis)}`),
        h("span.tag", cleared ? "cleared" : "open"),
        episode.label && h("span.tag.label", episode.label),
      ),
      h("span.muted", `${dateTime(episode.events[0].time)} · ${found.severity}`),
    ),
    h("h4", "Evidence"),
    h("p", found.message),
    evidenceList(found),
    clip(view, episode, found),
    h("h4", "Events"),
    h("ol.events", episode.events.map(eventItem)),
    episode.alarm !== "sensor" && [h("h4", "What was it?"), labelling(view, episode)],
  );
}

function eventItem(event) {
  const what = isFinding(event) || event.state === "cleared" ? ` · ${event.state}` : "";
  return h("li", h("small", dateTime(event.time), what), event.message);
}

function clip(view, episode, { channel }) {
  if (!episode.has_clip) {
    const why = view.detail.keeps_waveform ? "" : " This machine's waveform is not kept.";
    return h("p.muted", `There is no clip.${why}`);
  }
  const path = view.path(`/episodes/${episode.id}`);
  const column = Math.max(
    view.spectra.findIndex((each) => each.channel.number === channel),
    0,
  );
  const onclick = async () => {
    try {
      view.sounds.set(episode.id, {
        src: URL.createObjectURL(await getFile(`${path}/listen/${column}.wav`)),
      });
    } catch (error) {
      view.sounds.set(episode.id, { error: explain(error) });
    }
    redraw();
  };
  const { src, error } = view.sounds.get(episode.id) ?? {};
  return h(
    "div.clip",
    src ? h("audio", { src, controls: true, autoplay: true }) : h("button", { onclick }, "Listen"),
    h("a", { href: `${path}/clip.wav`, download: true }, "Download WAV"),
    h("small", "as it was raised"),
    error && h("p.error", error),
  );
}

function labelling(view, { id, alarm }) {
  const toCommand = ({ label, note }) => ({ action: "label", alarm, episode: id, label: label.trim(), note });
  const name = h("input.whole", {
    name: "label",
    list: "labels",
    required: true,
    maxlength: 60,
    pattern: LABEL_PATTERN,
    title: "Letters, digits, spaces and . _ - ( )",
    placeholder: `The fault's name, or “${FALSE_ALARM}”`,
    "aria-label": "Label",
  });
  return commandForm(view, `label ${id}`, toCommand, name, noteField(), h("button", "Save label"));
}
