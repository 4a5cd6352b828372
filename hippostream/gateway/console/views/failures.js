// The errors that recur, with their repairs.

import { route } from "../address.js";
import { api } from "../api.js";
import { field, h, heading } from "../dom.js";
import { report } from "../filling.js";
import { failureList } from "../parts/failure.js";
import { filters } from "../parts/listing.js";

const MOST = 50;

export function failuresPage({ query: { tool }, signal }) {
  const read = async () => failureList(await api(route("failures", { tool, limit: MOST }), null, signal));
  return [
    heading(
      "Recurring failures",
      "The commonest errors, each with the repair that worked most often. A call leads to a run that made it.",
    ),
    h("section", filters(field("Tool", h("input", { name: "tool", value: tool }))), report(h("div"), "Loading…", read)),
  ];
}
