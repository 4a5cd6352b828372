// The runs that were advised, and what one of them was told.

import { api, lookUp, mayWrite } from "../api.js";
import { readOnly } from "../caller.js";
import { choice, empty, facts, field, h, heading, section, when } from "../dom.js";
import { adviceOf, creditOfRun, givenAdvice, runRow } from "../parts/advice.js";
import { filters, listing, readPage, results } from "../parts/listing.js";
import { control, verdictButtons } from "../parts/verdict.js";
import { sourceView } from "./source.js";

const TOLD = { "": "any advice", failure: "advice after a failed call", before_call: "a warning before a call" };

async function runs({ told = "", cursor }, signal) {
  const keep = ({ advice }) => advice.some(({ trigger }) => ["", trigger].includes(told));
  return listing(await readPage("runs", { cursor }, signal, { keep }), runRow, "There is no such run.");
}

export function runsPage({ signal }) {
  const controls = filters(field("Runs that got", choice("told", TOLD)));
  return [
    heading("Advice that was given", "The runs that were advised lately, and what they were told."),
    h("section", controls, results(controls, signal, runs)),
  ];
}

export async function runPage({ id, query, signal }) {
  const [run, stored] = await Promise.all([
    api(`runs/${encodeURIComponent(id)}`, null, signal),
    lookUp("console/sources", id, signal),
  ]);
  if (stored) return sourceView(stored, run, query);
  const told = adviceOf(run);
  return [
    heading(
      `Run ${id}`,
      "Its transcript is not in the memory: it is still running, or it was never published, or it has gone.",
    ),
    section(
      "Was it right?",
      verdictButtons({ problem_id: id }, run.correct, creditOfRun(run)),
      !mayWrite() && readOnly("give a verdict"),
    ),
    section(
      "What it was told",
      facts(control(run.group), when(run.advised_at)),
      told.length ? told.map(givenAdvice) : empty("It was given no advice."),
    ),
  ];
}
