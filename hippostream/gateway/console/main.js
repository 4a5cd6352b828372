// Finds out who is looking, and shows the page that the address names.

import { address, here } from "./address.js";
import { api, session } from "./api.js";
import { callerControls, keyPage, shareKeyBetweenTabs } from "./caller.js";
import { empty, failure, h, heading, loading, nodes } from "./dom.js";
import { beginPage, pageIsWhole } from "./filling.js";
import { watchForOutages } from "./outage.js";
import { answerPage } from "./views/answer.js";
import { answersPage } from "./views/answers.js";
import { deadLettersPage } from "./views/dead-letters.js";
import { exportPage } from "./views/export.js";
import { failuresPage } from "./views/failures.js";
import { lessonPage } from "./views/lesson.js";
import { overviewPage } from "./views/overview.js";
import { playbookPage } from "./views/playbook.js";
import { runPage, runsPage } from "./views/runs.js";
import { searchPage } from "./views/search.js";
import { sourcePage } from "./views/source.js";
import { sourcesPage } from "./views/sources.js";
import { tryPage } from "./views/try.js";
import { writePage } from "./views/write.js";

// For each name: its page, and the page of one id under it.
const PAGES = new Map([
  ["", [playbookPage]],
  ["lessons", [playbookPage, lessonPage]],
  ["write", [writePage, writePage]],
  ["export", [exportPage]],
  ["overview", [overviewPage]],
  ["failures", [failuresPage]],
  ["runs", [runsPage, runPage]],
  ["try", [tryPage]],
  ["sources", [sourcesPage, sourcePage]],
  ["answers", [answersPage, answerPage]],
  ["search", [searchPage, searchPage]],
  ["dead-letters", [deadLettersPage]],
]);

const main = document.querySelector("main");
const scrolled = new Map();
let leaving = new AbortController();
let visit = null; // the entry of the history whose page is shown
let isWhole = false;
let opened = null; // the page, its id and its tenant, which a filter leaves as they are

const place = () => address(here().page, here().id);

function pointTabs() {
  const tabs = [...document.querySelectorAll("nav a")];
  // The pages that have no tab of their own are the playbook's.
  const current = tabs.find((tab) => tab.dataset.page === here().page) ?? tabs[0];
  for (const each of document.querySelectorAll("[data-page]")) {
    each.href = address(each.dataset.page);
    each.setAttribute("aria-current", each === current ? "page" : "false");
  }
}

async function content(signal) {
  try {
    const { page, id, tenant, query } = here();
    pointTabs();
    session.caller = await api("whoami", null, signal);
    if (session.caller.has_key && !tenant) {
      history.replaceState(history.state, "", address(page, id, { ...query, tenant: session.caller.tenant }));
      pointTabs();
    }
    document.querySelector("#caller").replaceChildren(callerControls(session.caller));
    const view = PAGES.get(page)?.[id ? 1 : 0];
    return view ? await view({ id, query, signal }) : [heading("Not found"), empty("There is no such page.")];
  } catch (error) {
    if (error.status === 404) return [heading("Not found"), empty(error.message)];
    if (error.status !== 401 && error.code !== "wrong_tenant") {
      return [heading("That did not work"), failure(error), h("button.again", { onclick: show }, "Try again")];
    }
    document.querySelector("#caller").replaceChildren();
    return keyPage(error);
  }
}

async function show(event) {
  // A page that is not whole stands at its top, unless the reader has moved it.
  if (visit && (isWhole || scrollY > 0)) scrolled.set(visit, scrollY);
  [visit, isWhole] = [null, false];
  if (!history.state) history.replaceState(Math.random(), "");
  beginPage();
  const results = event?.type === "hashchange" && opened === place() && main.querySelector(".results");
  if (results) {
    // The rest of the page stays, with its focus and with whatever is being typed or awaited.
    results.dispatchEvent(new Event("filter"));
  } else {
    leaving.abort();
    const { signal } = (leaving = new AbortController());
    main.replaceChildren(loading());
    const page = await content(signal);
    if (signal.aborted) return;
    main.replaceChildren(...nodes(page));
    document.title = `${main.querySelector("h1").textContent.slice(0, 80)} · hippostream`;
  }
  if (!main.querySelector("form:focus-within")) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const own = (visit = history.state);
  opened = place();

  await pageIsWhole();
  if (visit !== own) return;
  isWhole = true;
  if (scrollY > 0) return; // the reader was quicker
  if (scrolled.has(visit)) scrollTo(0, scrolled.get(visit));
  else main.querySelector(".matched")?.scrollIntoView({ block: "center" });
}

// The browser would scroll back before the page has arrived.
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
addEventListener("refresh", show);
watchForOutages(document.querySelector("#outage"), () => main.querySelector("button.again")?.click());
shareKeyBetweenTabs();
show();
