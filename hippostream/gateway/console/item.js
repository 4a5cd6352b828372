// A recalled step or passage.

import { badge, foreign, h, link } from "./dom.js";
import { prose, stepText } from "./prose.js";

const TONES = { correct: "good", incorrect: "bad" };
const LONGEST_LABEL = 34;
const LONGEST_STATE = 500;
const ROW = 44;

export const outcome = (name) => badge(name, TONES[name]);

/** The entities that led from the question to a passage, one below the other. */
function path(entities) {
  const svg = (...parts) => foreign("svg", ...parts);
  const labels = ["the question", ...entities, "this passage"];
  const nodes = labels.map((label, n) => {
    const y = 14 + ROW * n;
    const kind = n === 0 || n === labels.length - 1 ? "end" : "entity";
    const letters = [...label];
    const shown = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL).join("")}…` : label;
    return svg(
      "g",
      { class: kind },
      n > 0 && svg("path", { d: `M14 ${y - ROW + 10}V${y - 11}m-4-5 4 5 4-5` }),
      svg("circle", { cx: 14, cy: y, r: 7 }),
      svg("text", { x: 32, y: y + 5 }, shown),
    );
  });
  const size = { width: 300, height: ROW * entities.length + ROW + 28 };
  const name = `Path: ${labels.join(", then ")}`;
  return svg("svg", { class: "path", role: "img", "aria-label": name, ...size }, nodes);
}

function ends(text) {
  const half = LONGEST_STATE / 2;
  return text.length > LONGEST_STATE ? `${text.slice(0, half)} […] ${text.slice(-half)}` : text;
}

export function item(recalled) {
  const part = (label, text) => text && [h("dt", label), h("dd", stepText(text, recalled.tool))];
  const heading = h(
    "header",
    recalled.citation && h("b", `[${recalled.citation}]`),
    link("sources", recalled.source_id, recalled.title ?? recalled.source_id),
    recalled.failed ? badge("failed action", "bad") : recalled.outcome && outcome(recalled.outcome),
    h("span.quiet", `score ${recalled.score.toFixed(2)}`),
  );
  const body =
    recalled.kind === "step"
      ? h("dl", part("State", ends(recalled.state)), part("Step", recalled.text), part("Next", recalled.next))
      : h("div.passage", prose(recalled.text), recalled.path?.length > 0 && path(recalled.path));
  return h("article.item", heading, body);
}
