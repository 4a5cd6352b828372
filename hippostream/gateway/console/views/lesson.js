// A lesson with its evidence, its trial, and the runs that were told of it.

import { api, lookUp, mayEditLessons } from "../api.js";
import { readOnly } from "../caller.js";
import { badge, counted, empty, h, heading, link, linkButton, redraw, rowsAndMore, section, terms } from "../dom.js";
import { givenAdvice } from "../parts/advice.js";
import { excerpt } from "../parts/excerpt.js";
import { trialOfLesson } from "../parts/gain.js";
import { changeButton, inScope, lessonFacts, lessonText, scopeName, stateButtons } from "../parts/lesson.js";
import { outcome } from "../parts/verdict.js";

const SUMMARIES = {
  proposed: "No run is told it yet.",
  active: "It is active, so runs are told it when it bears on what they do.",
  muted: "No run is told it.",
  retired: "No run is told it.",
};
const RUNS_SHOWN = 3;

const runList = (rows) =>
  rowsAndMore(rows.slice(0, RUNS_SHOWN), rows.slice(RUNS_SHOWN), counted(rows.length - RUNS_SHOWN, "earlier run"));
const known = (name) => name !== "unknown" && outcome(name);

function evidenceOf({ id, kind, runs, evidence }, titles) {
  const row = (run) => excerpt({ ...run, title: titles[run.source_id] }, { item: id }, known(run.outcome), run.steps);
  if (!evidence.length) return kind !== "rule" && section("Evidence", empty("No stored run supports it."));
  return section(
    "Evidence",
    runs > evidence.length && h("p.quiet", `These are the latest of ${counted(runs, "run")}.`),
    runList(evidence.map(row)),
  );
}

function tellingsOf({ kind, told }, titles) {
  const mishap = kind === "rule" ? "then went wrong" : "then met the error";
  const row = (run) =>
    excerpt(
      { ...run, title: titles[run.source_id] },
      {},
      [`told before step ${run.step + 1}`, run.met && badge(mishap, "bad"), known(run.outcome)],
      run.next,
    );
  const none = empty("No stored run has been told it. A run is listed once it has been published.");
  return section("Runs that were told of it, and what they did next", told.length ? runList(told.map(row)) : none);
}

function standing(lesson, changed) {
  const { id, kind, state, reason, on_trial } = lesson;
  const mayGoOnTrial = kind === "rule" && state === "proposed" && !on_trial;
  return section(
    "State",
    h("p", { role: "status" }, [reason, !on_trial && SUMMARIES[state]].filter(Boolean).join(" ")),
    h(
      "div.row",
      stateButtons(lesson, changed),
      mayGoOnTrial && changeButton("Put on trial", { id, on_trial: true }, changed),
      mayEditLessons() && linkButton("", "write", id, "Edit"),
    ),
    !mayEditLessons() && readOnly("approve, edit or mute it", "admin"),
  );
}

function whole({ lesson, titles }, changed) {
  const { id, scope, text } = lesson;
  return [
    h("hgroup", h("h1.words", lessonText(text)), lessonFacts(lesson)),
    h(
      "div.columns",
      h(
        "aside",
        standing(lesson, changed),
        section("Trial", trialOfLesson(lesson)),
        section("Details", terms([["Scope", link("", "", scopeName(scope), inScope(scope))], ["Id", id]])),
      ),
      h("div", evidenceOf(lesson, titles), tellingsOf(lesson, titles)),
    ),
  ];
}

/** Some lines are made for the run that asks, so the playbook does not list them. */
function unlisted(id, { is_muted, is_learned }, run, changed) {
  const why =
    "Either it has lost the runs that supported it, or it is drawn anew for each run that asks, " +
    "from like tasks or from that person's own runs.";
  const given = run?.advice.find(({ item_ids }) => item_ids.includes(id));
  if (!is_learned) return [heading("Not found"), empty("There is no such lesson: it never was, or it has gone.")];
  return [
    heading("This lesson is not in the playbook", why),
    h(
      "section",
      given && givenAdvice(given),
      h("p", { role: "status" }, is_muted ? "It is muted." : "If you mute it, no run is told it again."),
      h("div.row", stateButtons({ id, state: is_muted ? "muted" : "active" }, changed)),
      !mayEditLessons() && readOnly("mute it", "admin"),
    ),
  ];
}

export async function lessonPage({ id, query, signal }) {
  const node = h("div");
  async function draw() {
    const page = await api(`console/lessons/${encodeURIComponent(id)}`, null, signal);
    const run = !page.lesson && query.run ? await lookUp("runs", query.run, signal) : null;
    redraw(node, page.lesson ? whole(page, draw) : unlisted(id, page, run, draw));
  }
  await draw();
  return node;
}
