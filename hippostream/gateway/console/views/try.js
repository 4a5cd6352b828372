// The advice for a run so far that is pasted in.

import { api } from "../api.js";
import { empty, field, form, h, heading, link } from "../dom.js";
import { report } from "../filling.js";
import { adviceCard, moment } from "../parts/advice.js";

const EXAMPLE = `[
  {"role": "user", "content": "How many berths are there in Leith?"},
  {"role": "assistant", "tool_calls": [{"name": "run_sql", "arguments": {"query": "SELECT COUNT(*) FROM berths"}}]},
  {"role": "tool", "content": "OperationalError: no such table: berths"}
]`;
const NO_MOMENT =
  "This is not a moment for advice. A run is advised when it ends with the user's opening request, " +
  "a call that has no result yet, a failed result, or a repeated call.";

let pasted = ""; // for Back. It may hold a customer's data, so it is not put into the address

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    try {
      return text
        .split("\n")
        .filter((line) => line.trim())
        .map((line) => JSON.parse(line));
    } catch {
      throw new Error(`That is not valid JSON. ${error.message}`);
    }
  }
}

function messagesIn(text) {
  if (!/^[[{]/.test(text)) return [{ role: "user", content: text }];
  const value = parsed(text);
  return Array.isArray(value) ? value : (value.messages ?? [value]);
}

async function advise(signal) {
  // Only the messages are sent. With a run's id, the advice would be noted and enter the trial.
  const { advice, trigger, items } = await api("advise", { messages: messagesIn(pasted) }, signal);
  if (!trigger) return empty(NO_MOMENT);
  if (!advice) return empty(`The memory has no advice ${moment(trigger)} like this. The agent would be told nothing.`);
  const sources = [...Map.groupBy(items, ({ source_id }) => source_id)].map(([id, own]) =>
    link("sources", id, id, { item: own.map((each) => each.id).join() }),
  );
  return [
    adviceCard({ trigger, text: advice }, sources),
    h("details", h("summary", "As the agent would get it"), h("pre", advice)),
  ];
}

export function tryPage({ signal }) {
  const result = h("div", { "aria-live": "polite" });
  const submit = ({ run }) => {
    pasted = run.trim();
    report(result, "Asking…", () => advise(signal));
  };
  if (pasted) submit({ run: pasted });
  const box = h(
    "textarea.verbatim",
    { name: "run", rows: 10, required: true, spellcheck: "false", placeholder: EXAMPLE },
    pasted,
  );
  const controls = [
    field("The run so far: its messages as JSON, or just a user's request", box),
    h("div.row", h("button.primary", "Show the advice")),
  ];
  return [
    heading(
      "Try a run",
      "See what an agent would be told. What you paste is not stored, and is no part of the measured gain.",
    ),
    h("section", form("", submit, controls), result),
  ];
}
