// What a run was told, and the list of the runs that were told something.

import { badge, facts, h, link, when } from "../dom.js";
import { lessonText } from "./lesson.js";
import { control, verdict } from "./verdict.js";

const MOMENTS = {
  start: "at the start",
  before_call: "before a call",
  failure: "after a failed call",
  repetition: "after a repeated call",
};
const HELD_BACK = "There was advice for this moment. It was held back, since the run is in the control group.";
const DELETED =
  "The advice for this moment is deleted. A source that it cited was retracted, or it never reached the model.";

export const moment = (trigger) => MOMENTS[trigger] ?? trigger;

/** Its lines, each as a link to its lesson. What stands around them is meant for the model. */
function lessonLinks({ text, item_ids, run }) {
  const lines = text.split("\n").filter((line) => line.startsWith("- "));
  const linked = (words, n) => (item_ids[n] ? link("lessons", item_ids[n], words, { run }) : words);
  return lines.map((line, n) => linked(lessonText(line.slice(2)), n));
}

/** `sources` are the links to the runs that it was drawn from. */
export function adviceCard(given, sources) {
  return h(
    "div.advice",
    h("b", `Advice ${moment(given.trigger)}`),
    lessonLinks(given).map((line) => h("div.line.words", line)),
    sources.length > 0 &&
      h(
        "p.quiet",
        "From ",
        sources.map((each, n) => [n > 0 && ", ", each]),
      ),
  );
}

/** In order, with a stand-in for each piece that was held back or has been deleted since. */
export function adviceOf(run) {
  const lacking = [...new Set(Object.values(run?.told ?? {}))]
    .filter((step) => !run.advice.some((given) => given.step === step))
    .map((step) => ({ step, lack: run.group === "control" ? HELD_BACK : DELETED }));
  const kept = run?.advice.map((given) => ({ ...given, run: run.run_id })) ?? [];
  return [...kept, ...lacking].sort((a, b) => a.step - b.step);
}

export function givenAdvice(given) {
  if (given.lack) return h("div.advice", h("p.quiet", given.lack));
  return adviceCard(
    given,
    given.source_ids.map((id) => link("sources", id, id, { item: given.item_ids.join() })),
  );
}

export const creditOfRun = (run) => (correct) => {
  if (run.advice.length) return `It counts ${correct ? "for" : "against"} the advice that this run was given.`;
  const isDeleted = adviceOf(run).some(({ lack }) => lack === DELETED);
  return `This run${isDeleted ? "'s advice is deleted" : " was given no advice"}, so no advice gains or loses by it.`;
};

export function runRow({ run_id, title, advised_at, group, correct, advice }) {
  const latest = advice.at(-1);
  const moments = [...new Set(advice.map(({ trigger }) => trigger))];
  return h(
    "li",
    h("div.title", link("runs", run_id, title ?? `Run ${run_id}`), verdict(correct, "run"), control(group)),
    h("div.excerpt.words", lessonLinks({ ...latest, run: run_id })[0]),
    facts(
      moments.map((trigger) => badge(moment(trigger), trigger === "start" ? "" : "warn")),
      when(advised_at),
    ),
  );
}
