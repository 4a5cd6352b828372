// What keeps failing, what agents were told, and what that has gained.

import { api } from "../api.js";
import { command } from "../caller.js";
import { counted, empty, failure, h, heading, link, number, section, table } from "../dom.js";
import { live } from "../filling.js";
import { runRow } from "../parts/advice.js";
import { failureList } from "../parts/failure.js";
import { gain } from "../parts/gain.js";
import { readPage } from "../parts/listing.js";

const FAILURES = 3;
const RUNS = 5;

function size(stats) {
  const names = ["trajectories", "steps", "documents", "passages", "verdicts"];
  const lost = {
    message: `Redis has lost ${counted(stats.missing, "record")}. The stream workers are taking them in again.`,
  };
  return [
    stats.missing > 0 && failure(lost),
    h(
      "div.tiles",
      names.map((name) => h("div.tile", h("b", number(stats[name])), name)),
    ),
  ];
}

function firstSteps(stats) {
  const hint = h("p", "Fill it with your agents' runs, solved problems or documents: ", command("import FILE"));
  return stats.trajectories + stats.documents === 0 && section("The memory is empty", hint);
}

function throughput(signal) {
  let last = {};
  async function read() {
    const [before, activity, time] = [last, await api("activity", null, signal), performance.now()];
    last = { activity, time };
    return Object.entries(activity).map(([topic, { handled, lag }]) => {
      const rate = before.activity && (1000 * (handled - before.activity[topic].handled)) / (time - before.time);
      return [topic, rate?.toFixed(1) ?? "…", number(lag), number(handled)];
    });
  }
  return live(signal, read, (rows) => table(["Topic", "A second", "Lag", "Handled"], rows));
}

function latestAdvice({ rows }) {
  const none = empty(
    "No run has been advised lately. Advice is listed here if it came through the proxy or an adapter, or was asked for with a ",
    h("code", "run_id"),
    ".",
  );
  return rows.length ? h("ul.rows", rows.map(runRow)) : none;
}

export function overviewPage({ signal }) {
  const [hint, sizes] = [h("div"), h("div")];
  const gains = live(
    signal,
    () => api("stats", null, signal),
    (stats) => {
      hint.replaceChildren(firstSteps(stats) || "");
      sizes.replaceChildren(h("div", size(stats)));
      return gain(stats);
    },
  );
  const failures = live(signal, () => api(`failures?limit=${FAILURES}`, null, signal), failureList);
  const advice = live(signal, () => readPage("runs", {}, signal, { limit: RUNS }), latestAdvice);
  const titled = (title, page, more) => h("div.title", h("h2", title), link(page, "", more));
  return [
    heading("Overview"),
    hint,
    h(
      "div.columns",
      h(
        "div",
        h("section.brief", titled("Recurring failures", "failures", "All failures"), failures),
        h("section", titled("Advice that was given", "runs", "All advice"), advice),
      ),
      h(
        "div",
        section("Measured gain", gains),
        section("Size", sizes),
        section("Throughput, of all tenants", throughput(signal)),
      ),
    ),
  ];
}
