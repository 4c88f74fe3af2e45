// All machines, worst first.

import { get } from "./api.js";
import { sparkline } from "./charts/sparkline.js";
import { h, redraw } from "./dom.js";
import { age, NOTHING, number } from "./format.js";
import { awaitsAcknowledgement, badge, lasting, reason, shownState, STATES } from "./states.js";

const FIRST_ROWS = 100;
const COLUMNS = ["Machine", "State", "Finding", "Trend", "Score", "Velocity", "Data"];

export class Overview {
  machines = [];
  filter = "";
  onlyState = null;
  rows = FIRST_ROWS;

  async load() {
    this.machines = await get("api/machines");
  }

  get title() {
    const waiting = this.machines.filter((each) => each.alarms.some(awaitsAcknowledgement)).length;
    return waiting > 0 && `${waiting} to acknowledge`;
  }

  describe(lost) {
    const matching = this.machines.filter(
      ({ name, state }) =>
        name.toLowerCase().includes(this.filter.trim().toLowerCase()) && (this.onlyState ?? state) === state,
    );
    const rows = matching.slice(0, this.rows).map((machine) => row(machine, lost));
    return [
      h("div.toolbar", h("h1", "Machines"), h("div.counts", !lost && this.counts()), this.filterBox()),
      h(
        "section.card.fleet",
        h(
          "div.row.heading",
          { "aria-hidden": "true" },
          COLUMNS.map((name) => h("span", name)),
        ),
        rows.length ? rows : h("p.empty", "No machine matches."),
      ),
      matching.length > this.rows &&
        h("button.more", { onclick: () => this.choose({ rows: Infinity }) }, `Show all ${matching.length}`),
    ];
  }

  counts() {
    return STATES.map((state) => {
      const count = this.machines.filter((machine) => machine.state === state).length;
      const chosen = this.onlyState === state;
      const onclick = () => this.choose({ onlyState: chosen ? null : state });
      const props = { key: state, "data-state": state, "aria-pressed": String(chosen), onclick };
      return (count > 0 || chosen) && h("button.count", props, h("b", count), ` ${state}`);
    });
  }

  filterBox() {
    const oninput = ({ target }) => this.choose({ filter: target.value });
    const text = "Filter by name";
    return h("input", { type: "search", value: this.filter, placeholder: text, "aria-label": text, oninput });
  }

  choose(choices) {
    Object.assign(this, choices);
    redraw();
  }
}

function row(machine, lost) {
  const { name, score, score_limit, velocity_mm_s, alarms } = machine;
  const state = shownState(machine, lost);
  const phases = new Set(
    alarms.map((alarm) => (awaitsAcknowledgement(alarm) ? "unacknowledged" : alarm.phase)),
  );
  return h(
    "a.row",
    { key: name, href: `#${new URLSearchParams({ machine: name })}`, "data-state": state },
    h("span.name", name),
    h("span.state", badge(state), lasting(machine, lost)),
    h(
      "span.finding",
      [...phases].map((phase) => h("span.tag", { class: phase }, phase)),
      reason(machine),
    ),
    h("span.trend", sparkline(machine.trend, score_limit)),
    h("span.score", number(score), score != null && h("small", ` / ${number(score_limit)}`)),
    h("span.velocity", number(velocity_mm_s), velocity_mm_s != null && h("small", " mm/s")),
    h("span.age", lost ? NOTHING : age(machine.data_age_s)),
  );
}
