// A paged list, and the form that filters it.

import { address, go, here, route } from "../address.js";
import { api } from "../api.js";
import { empty, form, h, link } from "../dom.js";
import { report } from "../filling.js";

const PAGE = 30;
const MOST_REQUESTS = 10;

/** A page of a list. One that is short of rows to keep is filled up from the next few. */
export async function readPage(name, query, signal, { keep = () => true, limit = PAGE } = {}) {
  const rows = [];
  let { cursor } = query;
  for (let n = 0; n < MOST_REQUESTS && rows.length < limit && (n === 0 || cursor); n++) {
    const page = await api(route(name, { ...query, cursor, limit }), null, signal);
    rows.push(...page[name.split("/").at(-1)].filter(keep));
    cursor = page.next;
  }
  return { rows, next: cursor };
}

export function listing({ rows, next }, row, none) {
  const { page, query } = here();
  const turn = (text, cursor) => link(page, "", text, { ...query, cursor });
  const nothing = next ? "None of the latest ones fits. Older ones may." : none;
  return [
    rows.length ? h("ul.rows", rows.map(row)) : empty(nothing),
    (next || query.cursor) && h("div.pages", query.cursor && turn("Newest", null), next && turn("Older", next)),
  ];
}

/** What `draw` gives for the address's query. It follows the address, as the form's fields do. */
export function results(controls, pageSignal, draw) {
  const node = h("div.results");
  let drawing;
  function update() {
    const { query } = here();
    for (const each of controls.elements) {
      if (each.name) each.value = query[each.name] ?? each.options?.[0].value ?? "";
    }
    drawing?.abort();
    drawing = new AbortController();
    const signal = AbortSignal.any([pageSignal, drawing.signal]);
    node.replaceChildren(report(h("div"), "Loading…", async () => draw(query, signal)));
  }
  node.addEventListener("filter", update);
  update();
  return node;
}

export function filters(...fields) {
  const apply = (query) => go(address(here().page, "", query));
  const onchange = (event) => event.target.matches("select") && event.currentTarget.requestSubmit();
  return form("row.filters", apply, { onchange }, fields, h("button", "Filter"));
}
