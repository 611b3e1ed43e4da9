// Requests to the server. Addresses are relative, so the page works under a proxy's prefix.

const TOKEN = "livepool-token";
const PATIENCE_MS = 5000;

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ message: string, key?: string | null }} error
   */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.key = error.key ?? null;
  }
}

/** @returns {Pick<Storage, "getItem" | "setItem" | "removeItem" | "clear">} */
function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    const held = new Map();
    return { getItem: (key) => held.get(key), setItem: held.set.bind(held), removeItem: held.delete.bind(held), clear: held.clear.bind(held) };
  }
}

export const storage = tabStorage();

/**
 * It lasts as long as the tab.
 * @param {string} token
 */
export const setToken = (token) => storage.setItem(TOKEN, token);

export const getToken = () => storage.getItem(TOKEN) ?? "";

/**
 * @param {string} method
 * @param {string} path
 * @param {Record<string, string | number | boolean | undefined>} [query]
 * @param {object | string} [body]
 * @param {string} [token]
 * @returns {Promise<any>}
 */
export async function request(method, path, query = {}, body = undefined, token = getToken()) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await fetch(`api/v1/${path}${search.size > 0 ? "?" : ""}${search}`, {
    method,
    // Other characters cannot go in a header. The server then says that the token is wrong.
    headers: token ? { Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : {},
    body: typeof body === "object" ? JSON.stringify(body) : body,
    signal: AbortSignal.timeout(PATIENCE_MS),
    redirect: "manual",
  });
  if (response.ok) return response.json();
  const error = (await response.json().catch(() => null))?.error;
  if (typeof error?.message === "string") throw new Refusal(response.status, error);
  // The reply is from something in front of the server, such as a sign-in that has run out.
  if (response.status === 401 || response.type === "opaqueredirect") throw new Refusal(401, { message: "You are not signed in." });
  if (response.status === 403) throw new Refusal(403, { message: "You are not allowed to do that." });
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
