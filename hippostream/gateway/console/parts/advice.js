// What a run was told, and the list of the runs that were told something.

import { badge, facts, h, link, when } from "../dom.js";
import { control, verdict } from "./verdict.js";

const MOMENTS = {
  start: "at the start",
  before_call: "before a call",
  failure: "after a failed call",
  repetition: "after a repeated call",
};
// The same lines stand around all advice. They are meant for the model.
const FRAME = /^<\/?hippostream>$|^Records of earlier runs/;

export const moment = (trigger) => MOMENTS[trigger] ?? trigger;
const linesOf = (text) => text.split("\n").filter((line) => !FRAME.test(line));

/** `sources` are the links to the runs that it was drawn from. */
export function adviceCard({ trigger, text }, sources) {
  const line = (each) => (each.startsWith("- ") ? h("div.verbatim.line", each.slice(2)) : h("p", each));
  return h(
    "div.advice",
    h("b", `Advice ${moment(trigger)}`),
    linesOf(text).map(line),
    sources.length > 0 &&
      h(
        "p.quiet",
        "From ",
        sources.map((each, n) => [n > 0 && ", ", each]),
      ),
  );
}

export const givenAdvice = (given) =>
  adviceCard(
    given,
    given.source_ids.map((id) => link("sources", id, id, { item: given.item_ids.join() })),
  );

export const creditOfRun = (run) => (correct) =>
  run.advice.length
    ? `It counts ${correct ? "for" : "against"} the advice that this run was given.`
    : "This run was given no advice, so no advice gains or loses by it.";

export function runRow({ run_id, title, advised_at, group, correct, advice }) {
  const latest = advice.at(-1);
  const moments = [...new Set(advice.map(({ trigger }) => trigger))];
  return h(
    "li",
    h("div.title", link("runs", run_id, title ?? `Run ${run_id}`), verdict(correct, "run"), control(group)),
    h(
      "div.verbatim.excerpt",
      linesOf(latest.text)
        .find((line) => line.startsWith("- "))
        ?.slice(2),
    ),
    facts(
      moments.map((trigger) => badge(moment(trigger), trigger === "start" ? "" : "warn")),
      when(advised_at),
    ),
  );
}
