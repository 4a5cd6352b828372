// The buttons that take a source, or all of a person's, out of the memory.

import { mayWrite, submit } from "../api.js";
import { readOnly } from "../caller.js";
import { h, notice } from "../dom.js";
import { report } from "../filling.js";

/** Once the retraction holds, the words in `done` take the place of `page`'s content. */
function retracting(label, question, retraction, page, done) {
  const status = h("div");
  const retract = () =>
    confirm(question) &&
    report(status, "Removing…", async () => {
      const { warnings } = await submit("retractions", retraction);
      page.replaceChildren(notice([done, ...warnings].join(" ")));
      page.closest("main")?.focus();
    });
  return h("div.row", h("button.danger", { disabled: !mayWrite(), onclick: retract }, label), status);
}

export function retractionButton(source_id, page) {
  const question = `Retract ${source_id}? What was learned from it, and the answers and the advice that cite it, go too.`;
  return retracting("Retract", question, { source_id }, page, "This source is retracted.");
}

export function forgetting(data_subject, page) {
  const question =
    `Forget ${data_subject}? All of their runs, documents and answers go, also those that the other filters hide, ` +
    "and so does what was learned from them. This cannot be undone.";
  return h(
    "div.subject",
    h("span", "The sources of ", h("b", data_subject)),
    retracting("Forget this person", question, { data_subject }, page, `${data_subject} is forgotten.`),
    !mayWrite() && readOnly("forget a person"),
  );
}
