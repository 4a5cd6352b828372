// A page's address is #/page/id?query. It holds all that the page shows, and its tenant,
// so that Back and a new tab work.

export const DEFAULT_TENANT = "default";

const withoutBlanks = (query) => new URLSearchParams(Object.entries(query).filter(([, value]) => value));

export function address(page, id = "", query = {}) {
  const asked = String(withoutBlanks({ tenant: here().tenant, ...query }));
  return `#/${page}${id && `/${encodeURIComponent(id)}`}${asked && `?${asked}`}`;
}

export function here() {
  const [, page = "", id = "", asked] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  const { tenant = "", ...query } = Object.fromEntries(new URLSearchParams(asked));
  // Unlike decodeURIComponent, this takes a percent sign that was typed in by hand.
  return { page, id: new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get("id"), tenant, query };
}

export const route = (name, query) => `${name}?${withoutBlanks(query)}`;

/** To the address that is open already, a browser would not go. */
export function go(target) {
  if (location.hash === target) dispatchEvent(new Event("hashchange"));
  else location.hash = target;
}
