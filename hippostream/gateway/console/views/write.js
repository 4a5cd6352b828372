// Writes a rule, or edits a lesson. A rule is tried on the latest runs before it is saved.

import { address, go } from "../address.js";
import { api, mayEditLessons, submit } from "../api.js";
import { readOnly } from "../caller.js";
import { choice, counted, field, form, h, heading, linkButton, number, section } from "../dom.js";
import { report } from "../filling.js";
import { moment } from "../parts/advice.js";
import { excerpt } from "../parts/excerpt.js";
import { EVERY_SCOPE, scopeIn } from "../parts/lesson.js";

const LONGEST = 700;
// For each moment, the parts of `when` that it takes.
const PARTS = { start: [], before_call: ["tool", "call"], failure: ["tool", "call", "error"] };

function saving(label, lesson) {
  const status = h("div");
  const save = () =>
    report(status, "Saving…", async () => go(address("lessons", (await submit("lessons", lesson())).event_id)));
  return { save, button: h("button.primary", { disabled: !mayEditLessons() }, label), status };
}

function finding({ runs, fired }) {
  if (!runs) return "No stored run is in this scope, so there is nothing to try it on. Check the scope's spelling.";
  return `It would have been given in ${fired ? number(fired) : "none"} of the latest ${counted(runs, "run")}.`;
}

async function preview(rule, signal) {
  const { id, ...unnamed } = rule;
  const { titles, preview: found } = await api("console/preview", unnamed, signal);
  const { save, button, status } = saving("Save the rule", () => rule);
  button.addEventListener("click", save);
  requestAnimationFrame(() => button.scrollIntoView({ block: "nearest" }));
  const row = ({ source_id, step, trigger, text }) => {
    const notes = [moment(trigger), trigger !== "start" && `step ${step + (trigger !== "failure")}`];
    return excerpt({ source_id, title: titles[source_id] }, {}, notes, trigger === "start" ? [] : [text]);
  };
  return section(
    "Where it would have fired",
    h("div.row.spread", h("p", { role: "status" }, finding(found)), button),
    status,
    h("ul.rows", found.firings.map(row)),
  );
}

function ruleForm({ id, scope, when }, words, signal) {
  const input = (name, value, placeholder) => h("input", { name, value, placeholder, maxlength: 512 });
  const moments = Object.fromEntries(Object.keys(PARTS).map((name) => [name, moment(name)]));
  const chosen = choice("moment", moments, when?.error ? "failure" : when ? "before_call" : "start");
  const parts = {
    tool: field("Tool", input("tool", when?.tool, "any")),
    call: field("The call has", input("call", when?.call, "anything")),
    error: field("The error has", input("error", when?.error)),
  };
  const hint = h("p.quiet", "These are plain texts to look for, in which case does not count.");
  const tried = h("div");
  function update() {
    for (const [name, part] of Object.entries(parts)) part.hidden = !PARTS[chosen.value].includes(name);
    hint.hidden = chosen.value === "start";
    tried.replaceChildren(); // so that only what was previewed can be saved
  }
  const tryIt = (fields) =>
    tried.replaceChildren(
      report(h("div"), "Reading the latest runs…", async () => {
        const when = Object.fromEntries(PARTS[fields.moment].map((name) => [name, fields[name]]));
        if (!fields.text) throw new Error("Write the rule's text.");
        if (fields.moment === "failure" && !when.error) throw new Error("Give a text that the error has.");
        if (fields.moment === "before_call" && !when.tool && !when.call) {
          throw new Error("Name a tool, or give a text that the call has.");
        }
        return preview({ id, text: fields.text, scope: fields.scope, when }, signal);
      }),
    );
  const controls = form(
    "writing",
    tryIt,
    { oninput: update },
    words,
    h("div.row", field("Scope", input("scope", scope))),
    h("p.quiet", "A scope names where agents work. With * the rule holds everywhere. Leave it empty for runs that name none."),
    h("div.row", field("Give it", chosen), Object.values(parts)),
    hint,
    h("div.row", h("button.primary", "Preview"), linkButton("", id ? "lessons" : "", id, "Cancel")),
  );
  update();
  return [h("section", controls), tried];
}

function editForm({ id }, words) {
  const { save, button, status } = saving("Save", () => ({ id, text: words.control.value.trim() }));
  return h("section", form("writing", save, words, h("div.row", button, linkButton("", "lessons", id, "Cancel"))), status);
}

export async function writePage({ id, query, signal }) {
  const lesson = id
    ? await api(`lessons/${encodeURIComponent(id)}`, null, signal)
    : { kind: "rule", scope: scopeIn(query) ?? EVERY_SCOPE };
  const box = h("textarea", { name: "text", rows: 3, required: true, maxlength: LONGEST }, lesson.text);
  const words = field("What the agent is told", box);
  const isARule = lesson.kind === "rule";
  const about = isARule
    ? "You will see where it would have fired in the latest runs before you save it."
    : "Your words take the place of the learned ones, at the same moments, whatever later runs show.";
  return [
    heading(id ? `Edit a ${isARule ? "rule" : "lesson"}` : "Write a rule", about),
    !mayEditLessons() && readOnly("save it", "admin"),
    isARule ? ruleForm(lesson, words, signal) : editForm(lesson, words),
  ];
}
