// Who is looking: the key, or else the tenant.

import { session } from "./api.js";
import { failure, field, form, h, heading } from "./dom.js";

const SCHEME = /^(?:authorization:\s*)?bearer\s+/i;

function remember(name, value) {
  session.set(name, value);
  dispatchEvent(new Event("refresh"));
}

export function keyPage() {
  const input = h("input", { name: "key", type: "password", required: true, pattern: "\\s*[ -~]+\\s*" });
  const use = ({ key }) => remember("key", key.trim().replace(SCHEME, ""));
  return [
    heading("This gateway needs a key"),
    h(
      "section",
      session.get("key") && failure(new Error("That key is not valid.")),
      form("row", use, field("API key", input), h("button.primary", "Use it")),
      h("p.quiet", "Make one with ", h("code", "hippostream create-key"), ". It is kept for this tab only."),
    ),
  ];
}

export function callerControls({ tenant, scope, has_key }) {
  if (has_key) {
    const forget = h("button", { onclick: () => remember("key", "") }, "Forget key");
    return h("div.row", h("span.quiet", `${tenant}, ${scope}`), forget);
  }
  const input = h("input", { name: "tenant", value: tenant, size: 9, maxlength: 512, required: true });
  const use = (fields) => remember("tenant", fields.tenant.trim());
  return form("row", use, field("Tenant", input), h("button", "Switch"));
}

/** Stands beside the buttons that a key for reading cannot use. */
export const readOnly = (action) =>
  h("p.quiet", `This key is for reading only. To ${action}, use a key that has the scope `, h("code", "write"), ".");

/** A command for the tenant that is being looked at, to be pasted into a shell. */
export function command(words) {
  const { tenant } = session.caller;
  const named = /^\w[\w.-]*$/.test(tenant) ? ` ${tenant}` : `='${tenant.replaceAll("'", "'\\''")}'`;
  return h("code", `hippostream ${words} --tenant${named}`);
}
