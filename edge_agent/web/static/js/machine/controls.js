// The parts that the panels share.

import { Refusal, sendCommand } from "../api.js";
import { h } from "../dom.js";

const ERROR_SHOWN_MS = 20_000;

export function panel(title, aside, ...content) {
  return h("section.card.panel", { "aria-label": title }, h("header", h("h2", title), aside), ...content);
}

/** A row of buttons, of which one is pressed. `options` are pairs of a text and a value. */
export function segments(options, chosen, choose) {
  const button = ([text, value]) =>
    h("button", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text);
  return h("div.segments", options.map(button));
}

export function noteField(handlers) {
  const labels = { placeholder: "Note (optional)", "aria-label": "Note" };
  return h("input", { name: "note", maxlength: 1000, ...labels, ...handlers });
}

export function durationField(label, options, chosenS) {
  const option = ([text, value]) => h("option", { value, selected: value === chosenS }, text);
  return h("select", { name: "seconds", "aria-label": label }, options.map(option));
}

/** Sends `toCommand(values of the fields)`. If that fails, the form says why and keeps what was typed. */
export function commandForm(view, key, toCommand, ...fields) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    view.formErrors.delete(key);
    try {
      await sendCommand(view.name, toCommand(Object.fromEntries(new FormData(form))));
      form.reset();
      form.closest("details.fold")?.removeAttribute("open");
    } catch (error) {
      view.formErrors.set(key, explain(error));
      setTimeout(() => view.formErrors.delete(key), ERROR_SHOWN_MS);
    }
    form.ariaBusy = null;
    view.refresh();
  };
  const error = view.formErrors.get(key);
  return h(
    "form",
    { key, onsubmit, autocomplete: "off" },
    ...fields,
    error && h("p.error", { role: "alert" }, error),
  );
}

export function explain(error) {
  return error instanceof Refusal ? error.message : "The agent did not answer. Try again when it is back.";
}
