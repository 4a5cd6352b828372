// A box to ask in, and the stored answers.

import { address, go } from "../address.js";
import { api, mayWrite } from "../api.js";
import { readOnly } from "../caller.js";
import { badge, choice, facts, field, form, h, heading, link, section, when } from "../dom.js";
import { live, report } from "../filling.js";
import { filters, listing, readPage, results } from "../parts/listing.js";
import { control, verdict } from "../parts/verdict.js";
import { prose, titleText } from "../prose.js";
import { RETRACTED } from "./answer.js";

const MODES = {
  auto: "Shows a solved problem only if it is of the same kind, adds relevant passages, and redoes a step that goes wrong.",
  off: "Recalls nothing. The model answers alone.",
  task: "Shows the nearest solved problem at the start, even if it is of another kind.",
  steps: "Shows nothing at the start, and redoes a step that goes wrong with the help of a past step.",
  facts: "Shows the five best passages of your documents, and more if the model is stuck.",
};
const STATES = {
  "": "any",
  right: "right",
  wrong: "wrong",
  unjudged: "no verdict yet",
  failed: "failed",
  retracted: "retracted",
};

const stateOf = ({ status, correct }) =>
  status === "answered" ? ({ true: "right", false: "wrong" }[correct] ?? "unjudged") : status;

function askBox(signal) {
  const [status, meaning] = [h("div"), h("p.quiet", { id: "mode" }, MODES.auto)];
  const button = h("button.primary", { disabled: !mayWrite() }, "Ask");
  const ask = (problem) => {
    if (button.disabled || status.querySelector(".loading")) return;
    report(status, "Thinking. A model on a CPU may take a minute…", async () => {
      go(address("answers", (await api("problems", problem, signal)).problem_id));
    });
  };
  const modes = choice("memory", Object.fromEntries(Object.keys(MODES).map((mode) => [mode, mode])));
  modes.setAttribute("aria-describedby", meaning.id);
  modes.addEventListener("change", () => (meaning.textContent = MODES[modes.value]));
  const problem = field("Problem", h("textarea", { name: "problem", rows: 2, required: true }));
  const controls = h("div.row.asking", field("Memory", modes), meaning, button);
  return section("Ask", form("", ask, problem, controls), status, !mayWrite() && readOnly("ask"));
}

function row({ problem_id, problem, answer, answered_at, status, correct, group }) {
  const fate = { failed: badge("failed", "bad"), retracted: badge("retracted", "warn") }[status];
  return h(
    "li",
    h("div.title", link("answers", problem_id, titleText(problem)), fate ?? verdict(correct, "answer"), control(group)),
    answer && prose(answer, "div.excerpt"),
    facts(status === "retracted" ? RETRACTED : problem_id, when(answered_at)),
  );
}

async function answers({ state = "", words, cursor }, signal) {
  const keep = (each) => ["", stateOf(each)].includes(state);
  const read = () => readPage("console/problems", { words, cursor }, signal, { keep });
  // A filter may read many pages, which is too much to do again and again.
  if (state || words) return listing(await read(), row, "No answer fits.");
  return live(signal, read, (page) => listing(page, row, "Answers appear here as they are made."));
}

export function answersPage({ signal }) {
  const controls = filters(
    field("Verdict", choice("state", STATES)),
    field("Question or id has", h("input", { name: "words" })),
  );
  const open = form(
    "row",
    ({ id }) => go(address("answers", id)),
    field("Open one by its id", h("input", { name: "id", required: true })),
    h("button", "Open"),
  );
  return [
    heading("Answers", "What the query workers have answered with their own LLM, newest first."),
    askBox(signal),
    h("section", h("div.row.spread", controls, open), results(controls, signal, answers)),
  ];
}
