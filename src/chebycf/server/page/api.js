// Paths are relative, so that they work under a proxy's prefix.
// Ids travel as strings, because a JavaScript number rounds those above 2^53.

export const access = { key: null };

async function request(path, options) {
  const headers = { ...options.headers, ...(access.key && { Authorization: `Bearer ${access.key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new Event("locked"));
  throw Object.assign(new Error(detail ?? `The server answered ${response.status}.`), { status: response.status });
}

export function get(route, query, signal) {
  return request(query ? `${route}?${new URLSearchParams({ ...query, text_ids: true })}` : route, { signal });
}

export async function search(route, q, n, signal) {
  return (await get(route, { q, n }, signal)).items;
}

export async function rowsOf(route, question, signal) {
  const body = JSON.stringify({ ...question, text_ids: true });
  return (await request(route, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal })).items;
}
