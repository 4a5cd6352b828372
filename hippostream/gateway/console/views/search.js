// Recall, by hand.

import { address, go } from "../address.js";
import { api } from "../api.js";
import { badge, choice, empty, field, form, h, heading } from "../dom.js";
import { report } from "../filling.js";
import { item } from "../parts/item.js";

const KINDS = { both: "both", step: "steps", passage: "passages" };

export function searchPage({ id, query, signal }) {
  // Bookmarks from the first release have the query in the place of an id.
  const { text = "", kind = "both" } = id ? Object.fromEntries(new URLSearchParams(id)) : query;
  const results = h("div.results");
  if (text.trim()) {
    report(results, "Searching…", async () => {
      const request = { text, kind: kind === "both" ? null : kind, limit: 10 };
      const { items, warnings = [] } = await api("recall", request, signal);
      const found = items.length ? items.map(item) : empty("The memory holds nothing of this kind.");
      return [warnings.map((warning) => h("p", badge(warning, "warn"))), found];
    });
  }
  const input = h("input", { name: "text", type: "search", value: text, required: true });
  const controls = [field("Text", input), field("Kind", choice("kind", KINDS, kind)), h("button.primary", "Search")];
  return [
    heading("Search", "Find steps and passages by a problem, a step, a question or a tool's error."),
    h(
      "section",
      form("row", (asked) => go(address("search", "", asked)), { role: "search" }, controls),
      results,
    ),
  ];
}
