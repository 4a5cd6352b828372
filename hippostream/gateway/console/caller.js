// Who is looking: the key, or else the tenant.

import { address, DEFAULT_TENANT, go, here } from "./address.js";
import { mayWrite, session } from "./api.js";
import { failure, field, form, h, heading } from "./dom.js";

const SCHEME = /^(?:authorization:\s*)?bearer\s+/i;

const otherTabs = new BroadcastChannel("key");

function useKey(key) {
  session.key = key;
  dispatchEvent(new Event("refresh"));
}

/** A key is never put on disk, so a link that opens in a new tab gets it from a tab that has it. */
export function shareKeyBetweenTabs() {
  otherTabs.addEventListener("message", ({ data: { wanted, tenant, key, forgotten } }) => {
    if (session.key && wanted && wanted === session.caller?.tenant) {
      otherTabs.postMessage({ tenant: wanted, key: session.key });
    }
    if (key && !session.key && tenant === here().tenant) useKey(key);
    if (forgotten && forgotten === session.key) useKey("");
  });
  if (!session.key) otherTabs.postMessage({ wanted: here().tenant });
}

export function keyPage(error) {
  const input = h("input", { name: "key", type: "password", required: true, pattern: "\\s*[ -~]+\\s*" });
  const use = ({ key }) => useKey(key.replace(SCHEME, ""));
  const isAnothers = error.code === "wrong_tenant";
  const message = isAnothers ? `That key is not for the tenant ${here().tenant}.` : "That key is not valid.";
  return [
    heading("This gateway needs a key"),
    h(
      "section",
      session.key && failure({ message }),
      isAnothers && h("p", h("a", { href: "#/" }, "Open the key's own tenant")),
      form("row", use, field("API key", input), h("button.primary", "Use it")),
      h("p.quiet", "Make one with ", h("code", "hippostream create-key"), ". It is kept only in your open tabs."),
    ),
  ];
}

export function callerControls({ tenant, scope, has_key, is_admin }) {
  const forget = () => {
    otherTabs.postMessage({ forgotten: session.key });
    history.replaceState(history.state, "", address(here().page, "", { tenant: "" }));
    useKey("");
  };
  if (has_key) {
    const who = h("span.quiet", `${tenant}, ${is_admin ? "admin" : scope}`);
    return h("div.row", who, h("button", { onclick: forget }, "Forget key"));
  }
  const input = h("input", { name: "tenant", value: tenant, size: 9, maxlength: 512, required: true });
  // What is open belongs to the tenant that is left, so the new one gets the page's list.
  const use = (chosen) => go(address(here().page, "", chosen.tenant === DEFAULT_TENANT ? { tenant: "" } : chosen));
  return form("row", use, field("Tenant", input), h("button", "Switch"));
}

/** Stands beside the buttons that the key cannot use. */
export function readOnly(action, scope = "write") {
  const limit = mayWrite() ? "This key cannot change the playbook" : "This key is for reading only";
  return h("p.quiet", `${limit}. To ${action}, use a key that has the scope `, h("code", scope), ".");
}

function option(name, value) {
  return /^\w[\w.-]*$/.test(value) ? ` --${name} ${value}` : ` --${name}='${value.replaceAll("'", "'\\''")}'`;
}

/** A command for the tenant that is being looked at, to be pasted into a shell. */
export function command(words, options = {}) {
  const given = Object.entries({ ...options, tenant: session.caller.tenant }).filter(([, value]) => value !== undefined);
  return h("code", `hippostream ${words}`, given.map(([name, value]) => option(name, value)));
}
