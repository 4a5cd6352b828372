// Outcomes and verdicts: their badges, and the two buttons that give one.

import { mayWrite, submit } from "../api.js";
import { badge, h } from "../dom.js";
import { report } from "../filling.js";

const OUTCOMES = {
  correct: ["correct", "good"],
  incorrect: ["incorrect", "bad"],
  unknown: ["outcome unknown", "plain"],
};

export const outcome = (name) => name && badge(...(OUTCOMES[name] ?? [name]));
export const verdict = (correct, subject) =>
  typeof correct === "boolean" && badge(`${subject} was ${correct ? "right" : "wrong"}`, correct ? "good" : "bad");
export const control = (group) => group === "control" && badge("control group", "plain");

/** `effect` is called with the verdict once it holds, and gives a sentence on what it does. */
export function verdictButtons(subject, current, effect) {
  const status = h("div.effect", { role: "status" });
  const buttons = [true, false].map((correct) => {
    const give = () =>
      report(status, "Sending…", async () => {
        const { warnings } = await submit("feedback", { ...subject, correct });
        buttons.forEach((each) => each.setAttribute("aria-pressed", each === button));
        return [`Marked as ${correct ? "right" : "wrong"}.`, await effect(correct), ...warnings].join(" ");
      });
    const attributes = { "aria-pressed": String(current === correct), disabled: !mayWrite(), onclick: give };
    const button = h("button", attributes, correct ? "Right" : "Wrong");
    return button;
  });
  return h("div.row", { role: "group", "aria-label": "Feedback" }, buttons, status);
}
