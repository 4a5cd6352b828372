// The gateway's routes. The key is kept for this tab only.

export const session = {
  get: (name) => sessionStorage.getItem(name) ?? "",
  set: (name, value) => sessionStorage.setItem(name, value),
  caller: null,
};

async function request(path, body, signal) {
  const url = new URL(`v1/${path}`, document.baseURI);
  const headers = {};
  if (session.get("key")) headers.Authorization = `Bearer ${session.get("key")}`;
  else if (session.get("tenant")) url.searchParams.set("tenant", session.get("tenant"));
  const sent = body && { method: "POST", body: JSON.stringify(body) };
  if (sent) headers["Content-Type"] = "application/json";

  const response = await fetch(url, { headers, signal, ...sent }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The gateway cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "whoami") dispatchEvent(new Event("keyrefused"));
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `the gateway answered ${response.status}`;
  const sentence = `${message[0].toUpperCase()}${message.slice(1)}.`;
  throw Object.assign(new Error(sentence), { status: response.status });
}

export const api = async (path, body, signal) => (await request(path, body, signal)).json();

/** Publishes an event, and returns its receipt unless that says it had no effect. */
export async function submit(topic, event) {
  const receipt = await api(`${topic}?wait=true`, event);
  if (receipt.error) throw new Error(receipt.error.message);
  if (receipt.status === "superseded") throw new Error("Something dated later overrules this.");
  return receipt;
}

/** Yields each answer from now on. EventSource cannot send a key. */
export async function* answers(signal) {
  const response = await request("answers", null, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const events = (unread + chunk.value).split("\n\n");
    unread = events.pop();
    yield* events.filter((event) => event.startsWith("data: ")).map((e) => JSON.parse(e.slice(6)));
  }
}

export const mayWrite = () => session.caller?.scope === "write";
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
