// A few steps of a run, under a link to the whole of it.

import { facts, folded, h, link } from "../dom.js";
import { titleText, verbatim } from "../prose.js";

/** `run` has a `source_id`, and a `title` if it is stored. */
export const excerpt = (run, query, notes, steps) =>
  h(
    "li",
    h("div.title", link("sources", run.source_id, titleText(run.title || run.source_id), query)),
    facts(notes, run.title && run.source_id),
    steps.map((text) => h("div.step", folded(verbatim(text)))),
  );
