// The first page: a box to ask in, the memory's size and gain, the workers' pace, new answers.

import { answers, api, mayWrite, pause } from "./api.js";
import { badge, choice, empty, failure, field, h, link, loading, number, report, table } from "./dom.js";

const MODES = ["auto", "off", "task", "steps", "facts"];
const REFRESH_SECONDS = 3;
const MOST_ANSWERS = 15;

function askBox(signal) {
  const status = h("div");
  const ask = (event) => {
    event.preventDefault();
    const problem = Object.fromEntries(new FormData(form));
    if (button.disabled) return;
    button.disabled = true;
    report(status, "Thinking. A model on a CPU may take a minute…", async () => {
      const answer = await api("problems", problem, signal).finally(() => (button.disabled = false));
      location.hash = `#/answers/${encodeURIComponent(answer.problem_id)}`;
    });
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  const button = h("button.primary", "Ask");
  const form = h(
    "form",
    { onsubmit: ask },
    field("Problem", h("textarea", { name: "problem", rows: 3, required: true, onkeydown })),
    h("div.row", field("Memory", choice("memory", MODES)), button),
    status,
  );
  return h("section", h("h2", "Ask"), mayWrite() ? form : empty("This key is for reading only."));
}

function size(stats) {
  const names = ["trajectories", "steps", "documents", "passages", "verdicts"];
  const tiles = names.map((name) => h("div.tile", h("b", number(stats[name])), name));
  const hint = empty("The memory is empty. Fill it with ", h("code", "hippostream import FILE"), ".");
  return [h("div.tiles", tiles), stats.trajectories + stats.documents === 0 && hint];
}

function gain(trial) {
  if (!trial) {
    const setting = h("code", "HIPPOSTREAM_CONTROL_SHARE");
    return empty("Nothing is measured yet. Set ", setting, ", and give feedback on answers.");
  }
  const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;
  const tally = ({ right, wrong }) => `${number(right)} right of ${number(right + wrong)}`;
  const { value, low, high } = trial.gain ?? {};
  return [
    trial.gain && h("div.tile", h("b", `${points(value)} points`), `95% interval ${points(low)} to ${points(high)}`),
    h("p.quiet", `With memory: ${tally(trial.memory)}. Control group: ${tally(trial.control)}.`),
  ];
}

function pace(activity, before, seconds) {
  const rows = Object.entries(activity).map(([topic, { handled, lag }]) => {
    const rate = before ? ((handled - before[topic].handled) / seconds).toFixed(1) : "…";
    return [topic, rate, number(lag), number(handled)];
  });
  return h("div.figures", table(["Topic", "A second", "Lag", "Handled"], rows));
}

async function keepCurrent(signal, nodes, read) {
  while (!signal.aborted) {
    const shown = await read().catch((error) => nodes.map(() => failure(error)));
    nodes.forEach((node, n) => node.replaceChildren(h("div", shown[n])));
    await pause(REFRESH_SECONDS);
  }
}

async function follow(signal, list, status) {
  while (!signal.aborted) {
    try {
      for await (const answer of answers(signal)) {
        status.replaceChildren();
        const recalls = answer.steps.flatMap((step) => step.recalled).length;
        const text = (answer.answer || answer.problem_id).slice(0, 120);
        const note = answer.error ? badge(answer.error.code, "bad") : badge(`${recalls} recalled`);
        list.prepend(h("li", link("answers", answer.problem_id, text), " ", note));
        list.children[MOST_ANSWERS]?.remove();
      }
    } catch (error) {
      status.replaceChildren(failure(error));
    }
    await pause(REFRESH_SECONDS);
  }
}

function answerList(signal) {
  const list = h("ul.plain");
  const status = h("div", empty("Answers appear here as they are made."));
  follow(signal, list, status);
  const open = (event) => {
    event.preventDefault();
    location.hash = `#/answers/${encodeURIComponent(new FormData(event.target).get("id"))}`;
  };
  const byId = field("Open an earlier one by its id", h("input", { name: "id", required: true }));
  return h("section", h("h2", "Answers"), status, list, h("form.row", { onsubmit: open }, byId, h("button", "Open")));
}

export function overviewPage(_, signal) {
  const [sizes, gains, paces] = [1, 2, 3].map(() => h("div", loading()));
  keepCurrent(signal, [sizes, gains], async () => {
    const stats = await api("stats", null, signal);
    return [size(stats), gain(stats.trial)];
  });
  let last = {};
  keepCurrent(signal, [paces], async () => {
    const [before, activity, time] = [last, await api("activity", null, signal), performance.now()];
    last = { activity, time };
    return [pace(activity, before.activity, (time - before.time) / 1000)];
  });
  return [
    h("h1", "Overview"),
    askBox(signal),
    h("section", h("h2", "Size"), sizes),
    h(
      "div.columns",
      h("section", h("h2", "Throughput, of all tenants"), paces),
      h("section", h("h2", "Measured gain"), gains),
    ),
    answerList(signal),
  ];
}
