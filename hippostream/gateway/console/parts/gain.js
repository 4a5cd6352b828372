// What the memory gains against the control group, in failed calls and in right verdicts.

import { badge, counted, empty, failure, h, number } from "../dom.js";

const signed = (value, digits) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;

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

function failedCalls({ memory, control, saved }) {
  const sides = [memory, control].map(({ runs, failed_calls }) => [
    runs && failed_calls / runs,
    `${number(failed_calls)} in ${counted(runs, "run")}`,
  ]);
  const figure = ({ value }) => `${signed(-value, 2)} a run`;
  const interval = ({ low, high }) => `${signed(-high, 2)} to ${signed(-low, 2)}`;
  return comparison("Failed calls", saved, figure, interval, sides, Math.max(1, ...sides.map(([mean]) => mean)));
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

export function gain({ trial, failed_calls, warnings }) {
  return [
    warnings.map((message) => failure({ message })),
    failed_calls && failedCalls(failed_calls),
    trial && verdicts(trial),
    !trial &&
      !failed_calls &&
      unmeasured("runs and answers go without the memory, and are compared here with the rest."),
  ];
}
