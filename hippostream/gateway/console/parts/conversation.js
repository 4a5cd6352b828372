// A run as a conversation, with the advice where it was given.

import { badge, counted, folded, h, terms } from "../dom.js";
import { markdown, verbatim } from "../prose.js";
import { givenAdvice } from "./advice.js";

const LONGEST_ERROR = 160;

const turn = (kind, speaker, ...content) => h(`li.${kind}`, h("div.speaker", speaker), h("div.said", content));

function jump(text, step) {
  const onclick = () => {
    const target = document.getElementById(`step-${step}`);
    target.scrollIntoView({ block: "center" });
    target.focus({ preventScroll: true });
  };
  return h("button.link", { onclick }, text);
}

function toolUse({ tool, arguments: given, result, failed }, step, isRepair) {
  const values = given.map(([name, value]) => [name, folded(verbatim(value || '""'))]);
  return h(
    failed ? "div.call.failed" : "div.call",
    h(
      "header",
      h("code", tool),
      failed && badge("failed", "bad"),
      isRepair && badge("repair", "good"),
      h("span.quiet", `step ${step + 1}`),
    ),
    values.length > 0 && terms(values),
    h("div.result", terms([[failed ? "Error" : "Result", result ? folded(verbatim(result)) : "None was recorded."]])),
  );
}

/** The calls that failed, to stand above the conversation. */
export function failedCalls(exchanges) {
  const failed = exchanges.filter(({ call }) => call?.failed);
  const row = ({ step, call: { tool, result, repair } }) =>
    h(
      "li",
      jump(`Step ${step + 1}`, step),
      h("span.verbatim", `${tool}: ${result.length > LONGEST_ERROR ? `${result.slice(0, LONGEST_ERROR)}…` : result}`),
      repair === null ? h("span.quiet", "not repaired") : jump(`repaired in step ${repair + 1}`, repair),
    );
  return (
    failed.length > 0 &&
    h("section.flagged", h("h2", counted(failed.length, "failed call")), folded(h("ul", failed.map(row))))
  );
}

/** `notes` gives the badges of some items, and `matched` lists those that the reader came for. */
export function conversation(exchanges, { advice, heardLast, answer, matched, notes }) {
  const repairs = new Set(exchanges.map(({ call }) => call?.repair));
  const untold = [...advice];
  function before(step, heard) {
    const due = untold.splice(0, untold.filter((given) => given.step <= step).length);
    const ofAResult = due.filter(({ trigger }) => ["failure", "repetition"].includes(trigger));
    const told = (given) => turn("memory", "Memory", givenAdvice(given));
    const others = due.filter((given) => !ofAResult.includes(given));
    return [ofAResult.map(told), heard && turn("user", "User", markdown(heard)), others.map(told)];
  }

  const last = exchanges.at(-1);
  const turns = exchanges.map((exchange) => {
    const { step, item_ids, heard, words, call } = exchange;
    const isFinal = exchange === last && !call && !answer;
    const isMatched = item_ids.some((id) => matched.some((each) => each.startsWith(id)));
    const agent = turn(
      `agent.${isFinal ? "final" : ""}.${isMatched ? "matched" : ""}`,
      "Agent",
      h("div.row", isFinal && h("b", "Final answer"), isMatched && badge("matched step", "warn"), notes(item_ids)),
      words && markdown(words),
      call && toolUse(call, step, repairs.has(step)),
    );
    Object.assign(agent, { id: `step-${step}`, tabIndex: -1 });
    return [before(step, heard), agent];
  });
  const ending = answer
    ? turn("agent.final", "Agent", h("b", "Final answer"), markdown(answer))
    : last.call && turn("ending", "", h("span.quiet", "The run ends here, with no final answer."));
  return h("ol.conversation", turns, before(Infinity, heardLast), ending);
}
