// A source: a run's conversation, a solution's steps or a document's passages, and what came of it.

import { api, lookUp, mayWrite } from "../api.js";
import { readOnly } from "../caller.js";
import { badge, empty, facts, folded, h, link, section, terms } from "../dom.js";
import { adviceOf, creditOfRun } from "../parts/advice.js";
import { conversation, failedCalls } from "../parts/conversation.js";
import { inScope } from "../parts/lesson.js";
import { retractionButton } from "../parts/retraction.js";
import { control, outcome, verdictButtons } from "../parts/verdict.js";
import { markdown, titleText, verbatim } from "../prose.js";

const EFFECTS = {
  correct: "Its steps are now recalled as those of a correct trajectory.",
  incorrect: "It is no longer shown as the way to do a task.",
};
const VERDICTS = { correct: true, incorrect: false };

/** The badges that some items have earned from verdicts. */
function utilityOf(items) {
  const byId = new Map(items.map((each) => [each.id, each]));
  return (ids) => {
    const { right, wrong, retired } = ids.map((id) => byId.get(id)).find((each) => each?.right || each?.wrong) ?? {};
    return [retired && badge("retired", "bad"), right + wrong > 0 && badge(`${right} right, ${wrong} wrong`, "plain")];
  };
}

function pieces({ kind, source, items }, matched, notes) {
  const entry = ({ id, text }) => {
    const isMatched = matched.includes(id);
    const mark = isMatched && badge(kind === "document" ? "matched passage" : "matched step", "warn");
    return h(isMatched ? "li.matched" : "li", h("div", h("div.row", mark, notes([id])), markdown(text)));
  };
  return [
    source.problem && section("Problem", markdown(source.problem)),
    section(kind === "document" ? "Passages" : "Steps", h("ol.timeline", items.map(entry))),
    source.answer && section("Final answer", markdown(source.answer)),
  ];
}

function origin({ problem_id, sources }) {
  const drewOn = Object.keys(sources).map((id, n) => [n ? ", " : ", which drew on ", link("sources", id)]);
  return h("p.quiet", "Learned from the answer ", link("answers", problem_id), drewOn, ".");
}

function details({ id, scope, data_subject, problem_type, metadata, learned_from }) {
  const value = (given) =>
    folded(typeof given === "string" ? h("div", given) : verbatim(JSON.stringify(given, null, 1)));
  const subject = data_subject && link("sources", "", data_subject, { data_subject });
  const playbook = scope && link("", "", scope, inScope(scope));
  const own = Object.entries(metadata ?? {}).map(([key, given]) => [key, value(given)]);
  return section(
    "Details",
    terms([["Id", id], ["Scope", playbook], ["Data subject", subject], ["Type", problem_type], ...own]),
    learned_from && origin(learned_from),
  );
}

function influence({ problem_id, kind, problem, through }) {
  const title = titleText(problem ?? problem_id);
  const page = kind === "answer" ? "answers" : problem ? "sources" : "runs";
  return h(
    "li",
    h("div.title", kind === "gone" ? h("span.quiet", problem_id) : link(page, problem_id, title)),
    facts(
      kind === "gone" ? badge("no longer stored", "plain") : kind,
      through && h("span", "through ", link("sources", through)),
    ),
  );
}

function judging(source, run, label) {
  const effect = async (correct) => {
    const now = (await lookUp("sources", source.id))?.source.outcome;
    label.replaceChildren(outcome(now) ?? "");
    return [EFFECTS[now], run && creditOfRun(run)(correct)].join(" ");
  };
  // Feedback on a run, and not on its source, reaches the advice that the run was given.
  return verdictButtons(run ? { problem_id: source.id } : { source_id: source.id }, VERDICTS[source.outcome], effect);
}

export function sourceView({ report, title, conversation: exchanges, influenced }, run, query) {
  const { kind, source, items } = report;
  const [matched, notes] = [query.item?.split(",") ?? [], utilityOf(items)];
  const isRun = exchanges.length > 0;
  const label = h("span", outcome(source.outcome));
  const page = h("div");
  const around = { advice: adviceOf(run), heardLast: source.heard_last, answer: source.answer };
  const content = isRun
    ? [failedCalls(exchanges), h("section", conversation(exchanges, { ...around, matched, notes }))]
    : pieces(report, matched, notes);
  const aside = [
    section(
      kind === "document" ? "Keep it?" : "Was it right?",
      h("div.actions", kind !== "document" && judging(source, run, label), retractionButton(source.id, page)),
      !mayWrite() && readOnly("give a verdict or to retract"),
    ),
    details(source),
    section(
      "What it influenced",
      influenced.length ? h("ul.rows", influenced.map(influence)) : empty("No recent answer or run drew on it."),
    ),
  ];
  page.append(h("div.columns", h("aside", aside), h("div", content)));
  return [
    h(
      "hgroup",
      titleText(title || source.id, "h1"),
      h("div.row", badge(isRun ? "run" : kind), label, control(source.group)),
    ),
    page,
  ];
}

export async function sourcePage({ id, query, signal }) {
  const [stored, run] = await Promise.all([
    api(`console/sources/${encodeURIComponent(id)}`, null, signal),
    lookUp("runs", id, signal),
  ]);
  return sourceView(stored, run, query);
}
