// An answer as a timeline: each step, why the model was stopped there, and what it was shown.

import { api, lookUp, mayWrite } from "../api.js";
import { readOnly } from "../caller.js";
import { badge, counted, facts, failure, folded, h, heading, notice, number, section } from "../dom.js";
import { item } from "../parts/item.js";
import { verdictButtons } from "../parts/verdict.js";
import { markdown, prose } from "../prose.js";

export const RETRACTED = "A source that it cited was retracted, so the answer is deleted.";

const TRIGGERS = {
  start: "recalled at the start",
  thought: "recalled for the step before",
  arithmetic: "wrong arithmetic",
  uncertainty: "the model was unsure",
  repetition: "the model repeated itself",
  stuck: "the model was stuck",
};

function step({ text, trigger, draft, recalled }) {
  const reasoning = h(
    "div",
    trigger && badge(TRIGGERS[trigger] ?? trigger, draft ? "warn" : ""),
    draft && h("div.draft", h("span.quiet", "Replaced draft"), prose(draft, "del")),
    markdown(text),
  );
  return h(draft ? "li.redone" : "li", reasoning, recalled.map(item));
}

function result({ problem_id, answer, correct }, used) {
  const effect = (isRight) =>
    used
      ? `It counts ${isRight ? "for" : "against"} the ${counted(used, "recalled item")} that this answer drew on.`
      : "This answer drew on nothing from the memory, so no item gains or loses by it.";
  const shown = /^.{0,60}$/.test(answer) ? prose(answer, "b") : folded(markdown(answer));
  return [
    h("div.row.answer", h("span.quiet", "Answer"), shown),
    verdictButtons({ problem_id }, correct, effect),
    !mayWrite() && readOnly("give a verdict"),
  ];
}

export async function answerPage({ id, signal }) {
  const answer = await lookUp("answers", id, signal);
  if (!answer) {
    const question = await api(`console/questions/${encodeURIComponent(id)}`, null, signal);
    return [heading("Answer", id), h("section", prose(question), badge("retracted", "warn"), notice(RETRACTED))];
  }
  const { prompt_tokens, completion_tokens, llm_calls } = answer.usage;
  const used = new Set(answer.steps.flatMap(({ recalled }) => recalled.map((each) => each.id))).size;
  return [
    heading("Answer", id),
    h(
      "section",
      folded(markdown(answer.problem)),
      answer.error ? failure(answer.error) : result(answer, used),
      facts(
        answer.model,
        `${number(prompt_tokens)} prompt and ${number(completion_tokens)} completion tokens`,
        counted(llm_calls, "call"),
        answer.group === "control" && "in the control group, so without memory",
      ),
      answer.warnings.map((warning) => h("p", badge(warning, "warn"))),
    ),
    section(
      "How it came about",
      !used && h("p.quiet", "Nothing was recalled."),
      h("ol.timeline", answer.steps.map(step)),
    ),
  ];
}
