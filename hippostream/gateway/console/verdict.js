// The two buttons that give feedback.

import { mayWrite, submit } from "./api.js";
import { h, report } from "./dom.js";

export function verdictButtons(subject, current, afterwards = () => {}) {
  if (!mayWrite()) return null;
  const status = h("span", { role: "status" });
  const buttons = [true, false].map((correct) => {
    const give = () =>
      report(status, "Sending…", async () => {
        await submit("feedback", { ...subject, correct });
        buttons.forEach((each) => each.setAttribute("aria-pressed", each === button));
        afterwards();
        return "Noted.";
      });
    const attributes = { "aria-pressed": String(current === correct), onclick: give };
    const button = h("button", attributes, correct ? "Right" : "Wrong");
    return button;
  });
  return h("div.row", { role: "group", "aria-label": "Feedback" }, buttons, status);
}
