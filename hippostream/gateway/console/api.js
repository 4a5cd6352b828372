// The gateway's routes.

import { DEFAULT_TENANT, here } from "./address.js";

export const session = {
  get key() {
    return sessionStorage.getItem("key") ?? "";
  },
  set key(key) {
    sessionStorage.setItem("key", key);
  },
  caller: null,
};

export async function api(path, body, signal) {
  const url = new URL(`v1/${path}`, document.baseURI);
  const headers = session.key ? { Authorization: `Bearer ${session.key}` } : {};
  // With neither a key nor a tenant, the dead letters would be everybody's.
  const tenant = here().tenant || (session.key ? "" : DEFAULT_TENANT);
  if (tenant) url.searchParams.set("tenant", tenant);
  const sent = body && { method: "POST", body: JSON.stringify(body) };
  if (sent) headers["Content-Type"] = "application/json";

  const response = await fetch(url, { headers, signal, ...sent }).catch((error) => {
    throw signal?.aborted ? error : new Error("The gateway cannot be reached.");
  });
  if (response.ok) return response.json();
  if (response.status === 401 && session.caller) {
    session.caller = null;
    dispatchEvent(new Event("refresh"));
  }
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `the gateway answered ${response.status}`;
  const sentence = `${message[0].toUpperCase()}${message.slice(1).replace(/\.$/, "")}.`;
  throw Object.assign(new Error(sentence), { status: response.status, code: error?.code });
}

/** What a route holds under an id, or null. */
export const lookUp = (route, id, signal) =>
  api(`${route}/${encodeURIComponent(id)}`, null, signal).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });

/** Publishes an event, and returns its receipt unless that says it had no effect. */
export async function submit(topic, event) {
  const receipt = await api(`${topic}?wait=true`, event);
  if (receipt.error) throw new Error(receipt.error.message);
  if (receipt.status === "superseded") throw new Error("Something dated later overrules this.");
  return receipt;
}

export const mayWrite = () => session.caller?.scope === "write";
export const mayEditLessons = () => session.caller?.is_admin;
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
