/** Calls to the server. Each failure becomes an Error whose message is a plain sentence. */

/** How long to wait for a call that reads the whole window. */
export const WINDOW_SECONDS = 1800;

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/** GET a path or, with a `body`, POST it. An error has the reply's `status`, if this server sent one. */
export async function call(path, body, seconds = 15) {
  let response, text;
  try {
    response = await fetch(path, {
      headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
      signal: AbortSignal.timeout(1000 * seconds),
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    text = await response.text();
  } catch (error) {
    const isSilent = ["TimeoutError", "AbortError"].includes(error.name);
    throw new Error(isSilent ? "The server is not answering." : "The server cannot be reached.");
  }
  const reply = parse(text);
  if (response.ok && reply) return reply;
  if (typeof reply?.error !== "string") {
    throw new Error(`The server cannot be reached: a proxy answered in its place, with status ${response.status}.`);
  }
  const sentence = `${reply.error[0].toUpperCase()}${reply.error.slice(1)}.`;
  throw Object.assign(new Error(sentence), { status: response.status });
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
