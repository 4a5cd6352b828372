// Recall, by hand.

import { address, go } from "../address.js";
import { api } from "../api.js";
import { badge, choice, empty, field, form, h, heading } from "../dom.js";
import { item } from "../parts/item.js";
import { results } from "../parts/listing.js";

const KINDS = { both: "both", step: "steps", passage: "passages" };

async function recall({ text = "", kind = "both" }, signal) {
  if (!text.trim()) return [];
  const { items, warnings = [] } = await api("recall", { text, kind: kind === "both" ? null : kind, limit: 10 }, signal);
  const found = items.length ? items.map(item) : empty("The memory holds nothing of this kind.");
  return [warnings.map((warning) => h("p", badge(warning, "warn"))), found];
}

export function searchPage({ id, signal }) {
  // Bookmarks from the first release have the query in the place of an id.
  if (id) history.replaceState(history.state, "", address("search", "", Object.fromEntries(new URLSearchParams(id))));
  const controls = form(
    "row",
    (asked) => go(address("search", "", asked)),
    { role: "search" },
    field("Text", h("input", { name: "text", type: "search", required: true })),
    field("Kind", choice("kind", KINDS)),
    h("button.primary", "Search"),
  );
  return [
    heading("Search", "Find steps and passages by a problem, a step, a question or a tool's error."),
    h("section", controls, results(controls, signal, recall)),
  ];
}
