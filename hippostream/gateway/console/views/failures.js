// The errors that recur, with their repairs.

import { route } from "../address.js";
import { api } from "../api.js";
import { field, h, heading } from "../dom.js";
import { failureList } from "../parts/failure.js";
import { filters, results } from "../parts/listing.js";

const MOST = 50;

export function failuresPage({ signal }) {
  const controls = filters(field("Tool", h("input", { name: "tool" })));
  const read = async ({ tool }, signal) => failureList(await api(route("failures", { tool, limit: MOST }), null, signal));
  return [
    heading(
      "Recurring failures",
      "The commonest errors, each with the repair that worked most often. A call leads to a run that made it.",
    ),
    h("section", controls, results(controls, signal, read)),
  ];
}
