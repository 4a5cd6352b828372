// The events that were refused, with their causes.

import { api } from "../api.js";
import { badge, counted, empty, facts, h, heading, section, when } from "../dom.js";

function letter({ code, message, topic, tenant, event_id, refused_at, excerpt }) {
  return h(
    "li",
    h("div.title", h("span", message), badge(code, "bad")),
    facts(topic, tenant && `tenant ${tenant}`, event_id, when(refused_at)),
    h("details", h("summary", "The record"), h("pre", excerpt || "It has no value.")),
  );
}

function tally({ code, topic, count, refused_at }) {
  return h(
    "li",
    h("div.title", h("span", `${counted(count, "record")} on ${topic}`), badge(code, "bad")),
    facts(h("span", "latest ", when(refused_at))),
  );
}

export async function deadLettersPage({ signal }) {
  const { dead_letters, unowned } = await api("dead-letters", null, signal);
  const why = [
    "They may be any tenant's, so they are only counted. An operator can read them with ",
    h("code", "hippostream dead-letters"),
    ".",
  ];
  const none = unowned.length
    ? "No event that names this tenant has been refused lately."
    : "No event has been refused lately.";
  return [
    heading("Dead letters", "The latest events that the workers refused, and why."),
    unowned.length > 0 &&
      section("Records whose tenant cannot be read", h("p.quiet", why), h("ul.rows", unowned.map(tally))),
    h("section", dead_letters.length ? h("ul.rows", dead_letters.map(letter)) : empty(none)),
  ];
}
