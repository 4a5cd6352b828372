// One kind of error: how often it came, a call that got it, and the call that repaired it.

import { counted, empty, facts, h, link, number } from "../dom.js";

const WORD = /([\p{L}\p{N}_]+)/u;

const verbOf = (text) => text?.match(WORD)?.[0];

/** With the words marked that the other call lacks, if that is a form of the same call. */
function contrasted(text, other) {
  const shared = new Set((verbOf(other) === verbOf(text) ? (other ?? text) : text).split(WORD));
  return text.split(WORD).map((part, n) => (n % 2 && !shared.has(part) ? h("mark", part) : part));
}

function call(label, tone, { id, source_id, text }, other) {
  const shown = link("sources", source_id, h("span.verbatim", contrasted(text, other?.text)), { item: id });
  shown.title = "Open a run that made this call";
  return [h(`dt.${tone}`, label), h(`dd.${tone}`, shown)];
}

function failureRow({ tool, error, count, runs, repaired, example, repair }) {
  const share = h("meter", { value: repaired, max: runs, "aria-hidden": "true" });
  return h(
    "li.failure",
    h("div.count", h("b", number(count)), count === 1 ? "call" : "calls"),
    h(
      "div",
      h("h3", error),
      facts(
        link("failures", "", tool, { tool }),
        h("span", share, ` repaired in ${number(repaired)} of ${counted(runs, "run")}`),
        repair && link("lessons", repair.id, "its lesson"),
      ),
      h("dl", call("Failed", "bad", example, repair), repair && call("Worked", "good", repair, example)),
      repair?.text === example.text && h("p.quiet", "The call worked with other values, or when it was made again."),
    ),
  );
}

export const failureList = ({ failures }) =>
  failures.length ? h("ul.rows", failures.map(failureRow)) : empty("No stored run has such a failed call.");
