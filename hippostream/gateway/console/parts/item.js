// A recalled step or passage.

import { badge, element, facts, folded, h, link, terms, when } from "../dom.js";
import { markdown, prose, stepText } from "../prose.js";
import { outcome } from "./verdict.js";

const UNRELATED_BELOW = 0.3;
const LONGEST_LABEL = 34;
const ROW = 44;

/** The entities that led from the question to a passage, one below the other. */
function path(entities) {
  const svg = (...parts) => element("svg", ...parts);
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

function nearness({ relevance, score }) {
  if (typeof relevance !== "number") return `score ${score.toFixed(2)}`;
  const gauge = h("meter", { value: relevance, "aria-hidden": "true" });
  return [gauge, ` relevance ${relevance.toFixed(2)}`, relevance < UNRELATED_BELOW && ", probably unrelated"];
}

function step({ state, text, next, tool }) {
  return terms([
    ["State", folded(prose(state))],
    ["Step", folded(stepText(text, tool))],
    ["Next", next && folded(stepText(next, tool))],
  ]);
}

export function item(recalled) {
  const { id, source_id, title, citation, count } = recalled;
  const header = h(
    "header",
    citation && h("b", `[${citation}]`),
    link("sources", source_id, title ?? source_id, { item: id }),
    recalled.failed ? badge("failed call", "bad") : outcome(recalled.outcome),
    count > 1 && badge(`stands for ${count} alike steps`),
    facts(h("span", nearness(recalled)), recalled.page && `page ${recalled.page}`, when(recalled.updated_at)),
  );
  const body =
    recalled.kind === "step"
      ? step(recalled)
      : h("div.passage", markdown(recalled.text), recalled.path?.length > 0 && path(recalled.path));
  return h("article.item", header, body);
}
