// The button that takes a source out of the memory.

import { mayWrite, submit } from "../api.js";
import { h } from "../dom.js";
import { report } from "../filling.js";

/** Once the retraction holds, a notice takes the place of `page`'s content. */
export function retractionButton(id, page) {
  const status = h("div");
  const retract = () =>
    confirm(`Retract ${id}? What was learned from it, and the answers and the advice that cite it, go too.`) &&
    report(status, "Retracting…", async () => {
      await submit("retractions", { source_id: id });
      page.replaceChildren(h("p.state", { role: "status" }, "This source is retracted."));
      page.closest("main")?.focus();
    });
  return h("div.row", h("button.danger", { disabled: !mayWrite(), onclick: retract }, "Retract"), status);
}
