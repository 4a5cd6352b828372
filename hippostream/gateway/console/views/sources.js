// What the memory holds, newest first.

import { command } from "../caller.js";
import { badge, choice, counted, facts, field, h, heading, link, when } from "../dom.js";
import { filters, listing, readPage, results } from "../parts/listing.js";
import { forgetting } from "../parts/retraction.js";
import { outcome } from "../parts/verdict.js";
import { titleText } from "../prose.js";

const KINDS = { "": "any", trajectory: "trajectory", document: "document" };
const OUTCOMES = { "": "any", correct: "correct", incorrect: "incorrect", unknown: "unknown" };

function row(source) {
  const { id, title, steps, failed_calls, data_subject } = source;
  return h(
    "li",
    h("div.title", link("sources", id, titleText(title || id)), outcome(source.outcome) || badge(source.kind)),
    facts(
      failed_calls > 0 && badge(counted(failed_calls, "failed call"), "bad"),
      id,
      steps && counted(steps, "step"),
      data_subject && link("sources", "", data_subject, { data_subject }),
      when(source.updated_at),
    ),
  );
}

function condition(where) {
  if (!where) return {};
  const [, key, value] = where.match(/^([^=]+)=(.+)$/) ?? [];
  if (!key) throw new Error("Write the metadata as key=value.");
  return { [`where.${key.trim()}`]: value.trim() };
}

async function sources(query, signal) {
  const { where, ...others } = query;
  const none = Object.keys(query).length
    ? "No source fits."
    : ["The memory is empty. Fill it with ", command("import FILE")];
  const list = h("div", listing(await readPage("sources", { ...others, ...condition(where) }, signal), row, none));
  if (query.data_subject) list.prepend(forgetting(query.data_subject, list));
  return list;
}

export function sourcesPage({ signal }) {
  const controls = filters(
    field("Kind", choice("kind", KINDS)),
    field("Outcome", choice("outcome", OUTCOMES)),
    field("Data subject", h("input", { name: "data_subject" })),
    field("Metadata", h("input", { name: "where", placeholder: "key=value" })),
  );
  return [
    heading("Sources", "The runs, solved problems and documents that the memory holds, newest first."),
    h("section", controls, results(controls, signal, sources)),
  ];
}
