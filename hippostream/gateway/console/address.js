// A page's address is #/page/id?query. It holds all that the page shows, so that Back works.

const withoutBlanks = (query) => new URLSearchParams(Object.entries(query).filter(([, value]) => value));

export function address(page, id = "", query = {}) {
  const asked = String(withoutBlanks(query));
  return `#/${page}${id && `/${encodeURIComponent(id)}`}${asked && `?${asked}`}`;
}

export function here() {
  const [, page = "", id = "", query] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  return { page, id: decodeURIComponent(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = (name, query) => `${name}?${withoutBlanks(query)}`;

/** To the address that is open already, a browser would not go. */
export function go(target) {
  if (location.hash === target) dispatchEvent(new Event("refresh"));
  else location.hash = target;
}
