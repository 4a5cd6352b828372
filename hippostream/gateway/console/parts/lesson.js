// A lesson's words, its state, and the buttons that change that.

import { mayEditLessons, submit } from "../api.js";
import { badge, counted, facts, failure, h } from "../dom.js";

export const EVERY_SCOPE = "*";
export const STATES = { proposed: "warn", active: "good", muted: "plain", retired: "plain" };

const AUTHORS = { person: "written by a person", llm: "proposed by an LLM" };
const OCCASIONS = { fix: "after its error", precondition: "before such a call", practice: "at the start" };
const CODE = /(?<!`)(`+) ?(.+?) ?(?<!`)\1(?!`)/;
// For each state, the label of each button and the state that it leads to.
const CHANGES = {
  proposed: { Approve: "active", Dismiss: "retired" },
  active: { Mute: "muted" },
  muted: { Unmute: "active" },
  retired: { Restore: "active" },
};

export const scopeName = (scope) => (scope === EVERY_SCOPE ? "Every scope" : scope || "Runs with no scope");

/** In an address a scope follows a colon, since the empty scope is one too. */
export const inScope = (scope) => ({ in: `:${scope}` });
export const scopeIn = (query) => query.in?.slice(1);

/** What stands between backticks is set as code. Nothing else in it is rendered. */
export const lessonText = (text) => text.split(CODE).map((part, n) => [part, null, h("code", part)][n % 3]);

function occasion({ tool, call, error }) {
  const sought = (words, text) => text && [words, h("code", text)];
  if (!tool && !call && !error) return ["at the start"];
  const which = [sought(" of ", tool), sought(" with ", call)];
  return error ? ["when a call", which, sought(" fails with ", error)] : ["before a call", which];
}

export function lessonFacts({ kind, state, author, when, runs, saved, on_trial }) {
  const isARule = kind === "rule";
  return facts(
    badge(kind, isARule ? "memory" : ""),
    state !== "active" && badge(on_trial ? "on trial" : state, STATES[state]),
    isARule ? h("span", occasion(when ?? {})) : OCCASIONS[kind],
    isARule ? AUTHORS[author] : author !== "runs" && "edited",
    runs > 0 && counted(runs, "run"),
    saved > 0 && `would have saved about ${counted(saved, "call")}`,
  );
}

/** `changed` is awaited once the change holds. */
export function changeButton(label, change, changed) {
  const status = h("span");
  async function onclick() {
    if (button.matches(".loading")) return;
    button.classList.add("loading");
    status.replaceChildren();
    await submit("lessons", change)
      .then(() => changed(change))
      .catch((error) => status.replaceChildren(failure(error)));
    button.classList.remove("loading");
  }
  const button = h(label === "Approve" ? "button.primary" : "button", { disabled: !mayEditLessons(), onclick }, label);
  return [button, status];
}

export const stateButtons = ({ id, state }, changed) =>
  Object.entries(CHANGES[state]).map(([label, next]) => changeButton(label, { id, state: next }, changed));
