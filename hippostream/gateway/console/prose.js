// Stored text. It is shown as written at once, and typeset when the gateway has done that.

import { api } from "./api.js";
import { element, h } from "./dom.js";
import { awaiting } from "./filling.js";

const MOST_TEXTS = 1000;
const MOST_CHARACTERS = 200_000;

function built(piece, kind = "html") {
  if (typeof piece === "string") return piece;
  const [tag, attributes, ...children] = piece;
  const own = tag === "math" ? "math" : kind;
  return element(
    own,
    tag,
    attributes,
    children.map((child) => built(child, own)),
  );
}

function* batches(waiting) {
  let [batch, characters] = [[], 0];
  for (const node of waiting) {
    characters += node.textContent.length;
    if (batch.length === MOST_TEXTS || (batch.length > 0 && characters > MOST_CHARACTERS)) {
      yield batch;
      [batch, characters] = [[], node.textContent.length];
    }
    batch.push(node);
  }
  yield batch;
}

/** Makes nodes for texts. Those that are made together, and have a sign, go in one request. */
function typesetter(signs, markdown) {
  const waiting = [];
  async function typeset() {
    for (const batch of batches(waiting.splice(0))) {
      // If this fails, the text stays as it was written.
      const results = await api("typeset", { texts: batch.map((n) => n.textContent), markdown }).catch(() => []);
      results.forEach((pieces, n) => batch[n].replaceChildren(built(["span", {}, ...pieces])));
    }
  }
  return (text, selector = "div") => {
    const node = h(`${selector}.prose`, text);
    if (signs.test(text) && waiting.push(node) === 1) awaiting(Promise.resolve().then(typeset));
    return node;
  };
}

/** With its LaTeX as MathML. */
export const prose = typesetter(/[$\\]/, false);

/** With its Markdown rendered as well. */
export const markdown = typesetter(/[$\\*`~|[]|^\s*(?:[-+#>]|\d+[.)])/m, true);

/** For a line or two, so it ends before the first table or displayed formula. */
export const titleText = (text, selector = "span") =>
  prose(text.replace(/(?<=\S\s*)(?:\$\$|\\\[|\$?\\begin\{).*/s, "…"), selector);

export const verbatim = (text) => h("div.verbatim", text);

/** A tool's call is shown as it was made. */
export const stepText = (text, tool) => (tool ? verbatim(text) : markdown(text));
