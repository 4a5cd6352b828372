// Text whose LaTeX becomes MathML, once the gateway has typeset it.

import { api } from "./api.js";
import { foreign, h } from "./dom.js";

const MOST_AT_ONCE = 1000;
let waiting = [];

function built(piece) {
  if (typeof piece === "string") return piece;
  const [tag, attributes, ...children] = piece;
  return foreign("math", tag, attributes, children.map(built));
}

async function typeset() {
  const nodes = waiting.slice(0, MOST_AT_ONCE);
  waiting = [];
  // If this fails, the LaTeX stays as it was written.
  const results = await api("typeset", { texts: nodes.map((n) => n.textContent) }).catch(() => []);
  results.forEach((pieces, n) => nodes[n].replaceChildren(...pieces.map(built)));
}

export function prose(text, selector = "div") {
  const node = h(`${selector}.prose`, text);
  if (/[$\\]/.test(text) && waiting.push(node) === 1) setTimeout(typeset);
  return node;
}

/** A tool's call is shown as it was made. */
export const stepText = (text, tool) => (tool ? h("div.verbatim", text) : prose(text));
