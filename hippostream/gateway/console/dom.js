// Builds the page from nodes. No markup is ever parsed, so users' text stays text.

const NAMESPACES = {
  svg: "http://www.w3.org/2000/svg",
  math: "http://www.w3.org/1998/Math/MathML",
};

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** h("p.note", {title: "…"}, "text", otherNode). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return filled(document.createElement(tag), { class: classes.join(" "), ...attributes }, children);
}

export function foreign(kind, tag, attributes, ...children) {
  return filled(document.createElementNS(NAMESPACES[kind], tag), attributes, children);
}

export const link = (page, id, text = id) =>
  h("a", { href: `#/${page}/${encodeURIComponent(id)}` }, text);
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const number = (value) => value.toLocaleString("en");
export const loading = (text = "Loading…") => h("p.state.loading", { role: "status" }, text);
export const empty = (...text) => h("p.state", ...text);
export const failure = (error) => h("p.state.error", { role: "alert" }, error.message);
export const field = (label, control) => h("label", h("span", label), control);
export const choice = (name, options, chosen) =>
  h("select", { name }, options.map((value) => h("option", { selected: value === chosen }, value)));

export function table(headings, rows) {
  const head = h("tr", headings.map((text) => h("th", { scope: "col" }, text)));
  const body = rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))));
  return h("table", h("thead", head), h("tbody", body));
}

/** Runs some work, with its progress and then its result or its failure shown in a node. */
export async function report(node, waiting, work) {
  node.replaceChildren(loading(waiting));
  try {
    node.replaceChildren(...[await work()].flat().filter(Boolean));
  } catch (error) {
    if (error.name !== "AbortError") node.replaceChildren(failure(error));
  }
}
