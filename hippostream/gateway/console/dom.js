// Builds the page from nodes. No markup is ever parsed, so users' text stays text.

import { address } from "./address.js";

const NAMESPACES = {
  html: "http://www.w3.org/1999/xhtml",
  svg: "http://www.w3.org/2000/svg",
  math: "http://www.w3.org/1998/Math/MathML",
};
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const nodes = (...children) => children.flat(Infinity).filter(Boolean);

export function element(kind, tag, attributes, ...children) {
  const node = document.createElementNS(NAMESPACES[kind], tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodes(children)) node.append(child);
  return node;
}

/** h("p.note", {title: "…"}, "text", otherNode). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return element("html", tag, { class: classes.join(" ").trim(), ...attributes }, children);
}

export const link = (page, id, text = id, query = {}) => h("a", { href: address(page, id, query) }, text);
export const linkButton = (selector, page, id, text, query) =>
  h(`a.button.${selector}`, { href: address(page, id, query) }, text);
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const when = (time) =>
  time && h("time", { datetime: new Date(time).toISOString() }, DATE.format(new Date(time)));
export const facts = (...parts) =>
  h(
    "div.facts",
    nodes(parts).map((part) => h("span", part)),
  );
export const loading = (text = "Loading…") => h("p.state.loading", { role: "status" }, text);
export const empty = (...text) => h("p.state", ...text);
export const failure = (error) => h("p.state.error", { role: "alert" }, error.message);
export const field = (label, control) => h("label", h("span", label), control);
export const heading = (title, ...about) => h("hgroup", h("h1", title), about.length > 0 && h("p", about));
export const notice = (...text) => h("p.state", { role: "status" }, ...text);
/** The first of some rows, and under `label` the rest. */
export const rowsAndMore = (first, rest, label) => [
  h("ul.rows", first),
  rest.length > 0 && h("details.more", h("summary", label), h("ul.rows", rest)),
];
export const section = (title, ...content) => h("section", h("h2", title), content);

/** `options` has a label for each value. */
export function choice(name, options, chosen) {
  const option = ([value, label]) => Object.assign(h("option", { selected: value === chosen }, label), { value });
  return h("select", { name }, Object.entries(options).map(option));
}

/** `submit` gets the fields' values, without the white space that pasting leaves around them. */
export function form(selector, submit, ...children) {
  const node = h(`form.${selector}`, ...children);
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(node)].map(([name, value]) => [name, value.trim()])));
  });
  node.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) node.requestSubmit();
  });
  return node;
}

/** Replaces a node's content. If the keyboard's focus was in it, it goes to the same control anew. */
export function redraw(node, ...content) {
  const focused = document.activeElement;
  const likeIt = () =>
    [...node.querySelectorAll(focused.localName)].filter((each) => each.href === focused.href);
  const place = likeIt().indexOf(focused);
  node.replaceChildren(...nodes(content));
  if (place >= 0) (likeIt()[place] ?? likeIt().at(-1) ?? node.closest("main"))?.focus({ preventScroll: true });
}

export function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    ),
  );
  return h("table.figures", h("thead", head), h("tbody", body));
}

/** Pairs of a name and a value, less those that have no value. */
export const terms = (pairs) =>
  h(
    "dl",
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/** Shows a node's first lines, with a button for the rest if there is more. */
export function folded(node) {
  const toggle = () => {
    const isOpen = !node.classList.toggle("folded");
    button.textContent = isOpen ? "Show less" : "Show all";
    button.setAttribute("aria-expanded", isOpen);
  };
  const button = h("button.link", { hidden: true, "aria-expanded": "false", onclick: toggle }, "Show all");
  node.classList.add("folded");
  new ResizeObserver(() => {
    if (node.matches(".folded")) button.hidden = node.scrollHeight <= node.clientHeight + 1;
  }).observe(node);
  return h("div", node, button);
}
