// What the memory gains against the control group, in calls, tokens and right verdicts.

import { badge, counted, empty, failure, h, nodes, number } from "../dom.js";

const fixed = (value, digits) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const signed = (value, digits) => `${value < 0 ? "−" : "+"}${fixed(Math.abs(value), digits)}`;

const unmeasured = (rest) =>
  empty("Nothing is measured yet. With ", h("code", "HIPPOSTREAM_CONTROL_SHARE=0.1"), `, a tenth of the ${rest}`);

/** Above zero is good. */
function finding(estimate) {
  if (!estimate) return badge("too few to tell", "plain");
  if (estimate.low > 0) return badge("helps", "good");
  return estimate.high < 0 ? badge("hurts", "bad") : badge("may be chance", "warn");
}

function comparison(name, estimate, figure, interval, sides, most) {
  const side = ([value, text], n) =>
    h(
      "div.side",
      h("span", n ? "Control group" : "With memory"),
      h("span.quiet", text),
      h("meter", { value, max: most, "aria-hidden": "true" }),
    );
  return h(
    "div.comparison",
    h("div.title", h("h3", name), finding(estimate)),
    estimate && h("div.tile", h("b", figure(estimate)), `95% interval ${interval(estimate)}`),
    sides.map(side),
  );
}

/** Something of which a run should take as little as it can. */
function spending(name, { memory, control, saved }, digits) {
  const sides = [memory, control].map(({ runs, failed_calls, total = failed_calls }) => [
    runs && total / runs,
    runs ? `${fixed(total / runs, digits)} a run, in ${counted(runs, "run")}` : "no run yet",
  ]);
  const figure = ({ value }) => `${signed(-value, digits)} a run`;
  const interval = ({ low, high }) => `${signed(-high, digits)} to ${signed(-low, digits)}`;
  return comparison(name, saved, figure, interval, sides, Math.max(1, ...sides.map(([mean]) => mean)));
}

function verdicts({ memory, control, gain }) {
  const sides = [memory, control].map(({ right, wrong }) => [
    right && right / (right + wrong),
    `${number(right)} right of ${number(right + wrong)}`,
  ]);
  const figure = ({ value }) => `${signed(100 * value, 1)} points`;
  const interval = ({ low, high }) => `${signed(100 * low, 1)} to ${signed(100 * high, 1)}`;
  return comparison("Right verdicts", gain, figure, interval, sides, 1);
}

export function trialOfLesson({ kind, trial }) {
  if (!trial) return unmeasured("runs go without advice, and are compared here with those that were told of it.");
  const sides = [
    [trial.told_met, trial.told],
    [trial.control_met, trial.control],
  ].map(([met, runs]) => [runs && met / runs, `${number(met)} of ${counted(runs, "run")}`]);
  const figure = ({ value }) => `${signed(-100 * value, 1)} points`;
  const interval = ({ low, high }) => `${signed(-100 * high, 1)} to ${signed(-100 * low, 1)}`;
  return comparison(kind === "rule" ? "Went wrong" : "Met its error", trial.saved, figure, interval, sides, 1);
}

export function gain({ trial, calls, tokens, failed_calls, warnings }) {
  const measured = nodes(
    calls && spending("Calls", calls, 1),
    tokens && spending("Tokens", tokens, 0),
    failed_calls && spending("Failed calls", failed_calls, 2),
    trial && verdicts(trial),
  );
  const none = unmeasured("runs and answers go without the memory, and are compared here with the rest.");
  return [warnings.map((message) => failure({ message })), measured.length ? measured : none];
}
