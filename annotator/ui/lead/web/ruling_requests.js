// Asking the server on behalf of the Disputes screen. No request waits for ever.

const PATIENCE_MS = 10_000;

/**
 * The reply, or else an `error` in words. With `unanswered`, the server may have acted all the same.
 * @param {"agenda" | "case" | "rule" | "rulings"} route
 * @param {object} body
 * @returns {Promise<Record<string, any>>}
 */
export async function askServer(route, body) {
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), PATIENCE_MS);
  try {
    const response = await fetch(new URL(`_annotator/lead/${route}`, location.href), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: waiting.signal,
    });
    if (response.status === 403) return { error: "Your link has ended. Open the lead's link again." };
    return await response.json();
  } catch {
    return { error: "The server did not answer.", unanswered: true };
  } finally {
    clearTimeout(timer);
  }
}
