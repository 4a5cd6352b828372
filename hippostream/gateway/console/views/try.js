// The advice for a run so far that is pasted in.

import { api } from "../api.js";
import { counted, empty, field, form, h, heading, link } from "../dom.js";
import { report } from "../filling.js";
import { adviceCard, moment } from "../parts/advice.js";
import { lessonText } from "../parts/lesson.js";

const EXAMPLE = `[
  {"role": "user", "content": "How many berths are there in Leith?"},
  {"role": "assistant", "tool_calls": [{"name": "run_sql", "arguments": {"query": "SELECT COUNT(*) FROM berths"}}]},
  {"role": "tool", "content": "OperationalError: no such table: berths"}
]`;
const LESSON_ID = /\b([acefr][0-9a-f]{23})\b/;
const NO_MOMENT =
  "This is not a moment for advice. A run is advised when it ends with the user's opening request, " +
  "a call that has no result yet, a failed result, or a repeated call.";

let pasted = {}; // for Back. It may hold a customer's data, so it is not put into the address

const withLessonLinks = (sentence) =>
  sentence.split(LESSON_ID).map((part, n) => (n % 2 ? link("lessons", part) : lessonText(part)));

function adviceFor({ advice, trigger, items }) {
  if (!trigger) return empty(NO_MOMENT);
  if (!advice) return empty(`The memory has no advice ${moment(trigger)} like this. The agent would be told nothing.`);
  const sources = [...Map.groupBy(items, ({ source_id }) => source_id)]
    .filter(([id]) => id)
    .map(([id, own]) => link("sources", id, id, { item: own.map((each) => each.id).join() }));
  return [
    adviceCard({ trigger, text: advice, item_ids: items.map(({ id }) => id) }, sources),
    h("details", h("summary", "As the agent would get it"), h("pre", advice)),
  ];
}

async function advise(signal) {
  const { steps, is_a_request, scope, advice } = await api("console/try", pasted, signal);
  const read = is_a_request ? "a user's request" : `a run with ${counted(steps, "step")}`;
  const why = advice.why?.map((sentence) => h("li.words", withLessonLinks(sentence)));
  return [
    h("p.quiet", `This was read as ${read}${scope && `, in the scope ${scope}`}.`),
    adviceFor(advice),
    why && h("div.why", h("h2", "Why"), h("ul", why)),
  ];
}

export function tryPage({ signal }) {
  const result = h("div", { "aria-live": "polite" });
  const submit = (fields) => {
    pasted = fields;
    result.replaceChildren(report(h("div"), "Asking…", () => advise(signal)));
  };
  if (pasted.text) submit(pasted);
  const box = h(
    "textarea.verbatim",
    { name: "text", rows: 10, required: true, spellcheck: "false", placeholder: EXAMPLE },
    pasted.text,
  );
  const scope = field("Scope", h("input", { name: "scope", value: pasted.scope }));
  const controls = [
    field("The run so far: its messages as JSON, or just a user's request", box),
    h("div.row", scope, h("button.primary", "Show the advice")),
  ];
  return [
    heading(
      "Try a run",
      "See what an agent would be told. What you paste is not stored, and is no part of the measured gain.",
    ),
    h("section", form("", submit, controls), result),
  ];
}
