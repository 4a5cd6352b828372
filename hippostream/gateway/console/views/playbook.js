// The first page: the lessons of each scope, to be read, approved or muted.

import { api, lookUp, mayEditLessons } from "../api.js";
import { command, readOnly } from "../caller.js";
import { choice, counted, empty, facts, field, h, heading, link, linkButton, redraw, rowsAndMore, section } from "../dom.js";
import {
  EVERY_SCOPE,
  inScope,
  lessonFacts,
  lessonText,
  scopeIn,
  scopeName,
  stateButtons,
  STATES,
} from "../parts/lesson.js";
import { filters, results } from "../parts/listing.js";

const MOST_OF_A_SCOPE = 8;
const ORDER = Object.keys(STATES);

function row(lesson) {
  const node = h("li.lesson");
  // The row stays where it is, so that a slip can be undone.
  const changed = async (change) => draw(Object.assign(lesson, (await lookUp("lessons", lesson.id)) ?? change));
  function draw() {
    node.dataset.state = lesson.state;
    const words = link("lessons", lesson.id, lessonText(lesson.text));
    const about = h("div", lessonFacts(lesson), lesson.reason && facts(lesson.reason));
    redraw(node, words, about, mayEditLessons() && h("div.row", stateButtons(lesson, changed)));
  }
  draw();
  return node;
}

function scopeSection(scope, lessons, query) {
  const sorted = lessons.toSorted((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state));
  const major = sorted.filter(({ state, is_minor }) => state !== "active" || !is_minor);
  const first = query.state || query.words ? sorted : (major.length ? major : sorted).slice(0, MOST_OF_A_SCOPE);
  const rest = sorted.filter((each) => !first.includes(each));
  return h(
    "section",
    h(
      "div.title",
      h("h2", scopeName(scope)),
      link("write", "", "Add a rule", inScope(scope)),
      link("export", "", "Export these", inScope(scope)),
    ),
    rowsAndMore(first.map(row), rest.map(row), counted(rest.length, "further lesson")),
  );
}

function sections(lessons, query) {
  const [scope, words] = [scopeIn(query), query.words?.toLowerCase() ?? ""];
  const fits = (each) =>
    (scope === undefined || [scope, EVERY_SCOPE].includes(each.scope)) &&
    (!query.state || query.state === each.state) &&
    `${each.id} ${each.text}`.toLowerCase().includes(words);
  const scopes = [...Map.groupBy(lessons.filter(fits), (each) => each.scope)];
  if (!scopes.length) return h("section", empty("No lesson fits."));
  return scopes.map(([name, its]) => scopeSection(name, its, query));
}

const firstSteps = () =>
  section(
    "There is no lesson yet",
    h("p", "A lesson appears here when two people's runs agree on it. A rule that you write needs no runs."),
    h("p", "Add your agents' runs with ", command("import FILE")),
  );

/** Rules for every scope come first, and then the scopes with the most lessons. */
function ranked(lessons) {
  const weight = (its) => (its[0].scope === EVERY_SCOPE ? Infinity : its.length);
  return [...Map.groupBy(lessons, ({ scope }) => scope).values()].sort((a, b) => weight(b) - weight(a));
}

export async function playbookPage({ signal }) {
  const byScope = ranked(await api("console/lessons", null, signal));
  const scopes = byScope.map(([{ scope }]) => [inScope(scope).in, scopeName(scope)]);
  const controls = filters(
    field("Scope", choice("in", { "": "any", ...Object.fromEntries(scopes) })),
    field("State", choice("state", { "": "any", ...Object.fromEntries(ORDER.map((state) => [state, state])) })),
    field("Text or id has", h("input", { name: "words" })),
  );
  return [
    h(
      "div.masthead",
      heading("Playbook", "What your agents are told: the rules that people wrote, and what their runs agree on."),
      h("div.row", linkButton("", "export", "", "Export"), linkButton("primary", "write", "", "Write a rule")),
    ),
    !mayEditLessons() && readOnly("write, approve or mute a lesson", "admin"),
    byScope.length ? [controls, results(controls, signal, (query) => sections(byScope.flat(), query))] : firstSteps(),
  ];
}
