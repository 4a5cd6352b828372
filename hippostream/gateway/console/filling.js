// Parts of a page that arrive after the page does.

import { pause } from "./api.js";
import { failure, h, loading, nodes, redraw } from "./dom.js";

const REFRESH_SECONDS = 4;
let awaited = [];

/** The page is not whole until this promise has settled. */
export function awaiting(promise) {
  awaited.push(promise);
  return promise;
}

export function beginPage() {
  awaited = [];
}

export async function pageIsWhole() {
  for (const promise of awaited) await Promise.allSettled([promise]);
  // Folded texts get their buttons in the next frame.
  await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
}

/** Runs some work, with its progress and then its result or its failure shown in a node. */
export function report(node, waiting, work) {
  node.replaceChildren(loading(waiting));
  const show = (shown) => node.replaceChildren(...nodes(shown));
  awaiting(work().then(show, (error) => error.name === "AbortError" || show(failure(error))));
  return node;
}

/** A node that is drawn again whenever what is read has changed, and only then. */
export function live(signal, read, draw) {
  const node = h("div", loading());
  let drawn;
  async function refresh() {
    try {
      const data = await read();
      if (JSON.stringify(data) !== drawn) redraw(node, draw(data));
      drawn = JSON.stringify(data);
    } catch (error) {
      drawn = undefined;
      if (!signal.aborted) redraw(node, failure(error));
    }
  }
  awaiting(refresh()).then(async () => {
    for (await pause(REFRESH_SECONDS); !signal.aborted; await pause(REFRESH_SECONDS)) {
      if (!document.hidden) await refresh();
    }
  });
  return node;
}
