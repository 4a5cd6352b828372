// The playbook as Markdown.

import { api } from "../api.js";
import { command } from "../caller.js";
import { empty, h, heading } from "../dom.js";
import { scopeIn, scopeName } from "../parts/lesson.js";

export async function exportPage({ query, signal }) {
  const scope = scopeIn(query);
  const markdown = await api(`console/export?${new URLSearchParams(query.in ? { scope } : {})}`, null, signal);
  const href = URL.createObjectURL(new Blob([`${markdown}\n`], { type: "text/markdown" }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(href));
  const keeping = ["To keep them up to date in a file, run ", command("lessons export --write AGENTS.md", { scope })];
  return [
    h(
      "div.masthead",
      heading(
        query.in ? `Export: ${scopeName(scope)}` : "Export the playbook",
        "The active rules, and the active lessons that are worth a line, as Markdown.",
      ),
      markdown && h("a.button.primary", { href, download: "playbook.md" }, "Download"),
    ),
    h("section", markdown ? h("pre", markdown) : empty("There is no active lesson to export.")),
    h("p.quiet", keeping),
  ];
}
