// What the memory holds, newest first.

import { command } from "../caller.js";
import { badge, choice, counted, facts, field, h, heading, link, when } from "../dom.js";
import { report } from "../filling.js";
import { filters, listing, readPage } from "../parts/listing.js";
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

export function sourcesPage({ query, signal }) {
  const { where, ...others } = query;
  const none = Object.keys(query).length
    ? "No source fits."
    : ["The memory is empty. Fill it with ", command("import FILE")];
  const read = async () => listing(await readPage("sources", { ...others, ...condition(where) }, signal), row, none);
  const controls = filters(
    field("Kind", choice("kind", KINDS, query.kind)),
    field("Outcome", choice("outcome", OUTCOMES, query.outcome)),
    field("Data subject", h("input", { name: "data_subject", value: query.data_subject })),
    field("Metadata", h("input", { name: "where", value: where, placeholder: "key=value" })),
  );
  return [
    heading("Sources", "The runs, solved problems and documents that the memory holds, newest first."),
    h("section", controls, report(h("div"), "Loading…", read)),
  ];
}
