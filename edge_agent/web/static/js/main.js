// Chooses the view from the address, keeps its data fresh, and says so when it is not.

import { get, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { duration } from "./format.js";
import { MachineView } from "./machine/view.js";
import { Overview } from "./overview.js";

const POLL_MS = 1000;
const LOST_AFTER_MS = 6000;
// Polling costs the scoring loop a little for each machine.
const POLL_MS_PER_MACHINE = 4;

const overview = new Overview();
let view, status, failure, timer, frame;
let answeredMs = Date.now();
let polls = 0;

function route() {
  const name = new URLSearchParams(location.hash.slice(1)).get("machine");
  view = name ? new MachineView(name) : overview;
  view.ready = false;
  scrollTo(0, 0);
  poll();
}

async function poll() {
  const [thisPoll, polled] = [++polls, view];
  clearTimeout(timer);
  let error = null;
  try {
    [status] = await Promise.all([get("api/status"), polled.load()]);
  } catch (caught) {
    error = caught;
  }
  if (thisPoll !== polls) return;
  failure = error;
  if (!failure) [answeredMs, view.ready] = [Date.now(), true];
  timer = setTimeout(poll, POLL_MS + POLL_MS_PER_MACHINE * (status?.machines ?? 0));
  draw();
}

function draw() {
  const lost = Boolean(failure) || Date.now() - answeredMs > LOST_AFTER_MS;
  document.title = [lost ? "No connection" : view.ready && view.title, status?.agent, "Stethos"]
    .filter(Boolean)
    .join(" · ");
  patch(document.getElementById("page"), [
    masthead(lost),
    lost && h("p.banner.lost", { role: "alert" }, lostText()),
    !lost && status?.problems.map((problem) => h("p.banner", { role: "status" }, problem)),
    h("main", { key: location.hash, class: lost && "stale" }, view.ready && view.describe(lost)),
  ]);
}

function masthead(lost) {
  const broker = status?.broker ? `Broker ${status.connected ? "connected" : "unreachable"}` : "No broker";
  const waiting = status?.events_waiting > 0 && !status.connected && `, ${status.events_waiting} waiting`;
  return h(
    "header.masthead",
    h("a.brand", { href: "#" }, h("img", { src: "icon.svg", alt: "" }), "Stethos"),
    h("span.agent", status?.agent),
    status && !lost && h("span.link", broker, waiting),
  );
}

function lostText() {
  if (failure instanceof Refusal) return failure.message;
  const silence = duration((Date.now() - answeredMs) / 1000);
  return `No answer from the agent for ${silence}. The state of the machines is unknown. Trying again…`;
}

addEventListener("hashchange", route);
addEventListener("refresh", poll);
addEventListener("redraw", () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
});
document.addEventListener("visibilitychange", () => {
  draw();
  poll();
});
// A call that hangs draws nothing by itself.
setInterval(() => Date.now() - answeredMs > LOST_AFTER_MS && draw(), POLL_MS);
route();
