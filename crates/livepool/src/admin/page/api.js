// Requests to the server. Addresses are relative, so the page works under a proxy's prefix.

const TOKEN = "livepool-token";
const PATIENCE_MS = 5000;

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ message: string, key: string | null }} error
   */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.key = error.key;
  }
}

/** @returns {Pick<Storage, "getItem" | "setItem" | "removeItem">} */
function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    const held = new Map();
    return { getItem: (key) => held.get(key), setItem: held.set.bind(held), removeItem: held.delete.bind(held) };
  }
}

export const storage = tabStorage();

/**
 * It lasts as long as the tab.
 * @param {string} token
 */
export function setToken(token) {
  // Anything else cannot go in a header, and would make every request fail.
  if (/^[ -~]+$/.test(token)) storage.setItem(TOKEN, token);
  else storage.removeItem(TOKEN);
}

export const hasToken = () => Boolean(storage.getItem(TOKEN));

/**
 * @param {string} method
 * @param {string} path
 * @param {Record<string, string | number | boolean | undefined>} [query]
 * @param {object | string} [body]
 * @returns {Promise<any>}
 */
export async function request(method, path, query = {}, body = undefined) {
  const token = storage.getItem(TOKEN);
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await fetch(`api/v1/${path}${search.size > 0 ? "?" : ""}${search}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: typeof body === "object" ? JSON.stringify(body) : body,
    signal: AbortSignal.timeout(PATIENCE_MS),
    redirect: "manual",
  });
  if (response.ok) return response.json();
  const error = (await response.json().catch(() => null))?.error;
  if (typeof error?.message === "string") throw new Refusal(response.status, error);
  // The reply is from something in front of the server, such as a sign-in that has run out.
  if (response.status === 401 || response.type === "opaqueredirect") throw new Refusal(401, { message: "You are not signed in.", key: null });
  if (response.status === 403) throw new Refusal(403, { message: "You are not allowed to do that.", key: null });
  throw new Error(`the reply has the status ${response.status}`);
}

/** @param {string} name */
export const poolPath = (name) => `pools/${encodeURIComponent(name)}`;

/**
 * @param {unknown} error
 * @param {boolean} [wasChange] Whether the request could have changed something.
 */
export function explain(error, wasChange) {
  if (error instanceof Refusal) return error.message;
  return wasChange
    ? "The server did not answer. The change may or may not have been made; check the history."
    : "The server did not answer.";
}
