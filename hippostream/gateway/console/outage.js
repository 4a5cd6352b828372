// Says within a few seconds that Redis or the gateway is away. A hung Redis gives no error by itself.

import { api, pause } from "./api.js";

const PATIENCE_SECONDS = 3;
const EVERY_SECONDS = 2;
const NO_GATEWAY = "The gateway cannot be reached. The console keeps trying.";
const NO_REDIS =
  "Redis is not answering the gateway, so nothing here is up to date. The console keeps trying. " +
  "To find the cause, run: hippostream doctor";

const patience = () => AbortSignal.timeout(1000 * PATIENCE_SECONDS);

/** The statistics need only Redis, and the icon needs only the gateway. */
async function outage() {
  const error = await api("stats", null, patience()).then(
    () => null,
    (caught) => caught,
  );
  if (!error || error.status < 500) return "";
  const icon = await fetch("console/icon.svg", { signal: patience() }).catch(() => null);
  return icon?.ok ? NO_REDIS : NO_GATEWAY;
}

export async function watchForOutages(banner, recovered) {
  for (; ; await pause(EVERY_SECONDS)) {
    const message = document.hidden ? banner.textContent : await outage();
    if (message === banner.textContent) continue;
    banner.textContent = message;
    if (!message) recovered();
  }
}
