// Titles and ids are the users' own text. They reach the document only as text nodes and attribute values.

export const find = (selector) => document.querySelector(selector);
export const nameOf = (item) => item.title ?? item.item_id;
export const hint = (text) => element("p", "hint", text);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

export function label(item) {
  const id = nameOf(item) === item.item_id ? [] : [" ", element("bdi", "id", item.item_id)];
  return element("span", "label", element("bdi", "name", nameOf(item)), ...id);
}

const loading = new WeakMap();

/** Show in `box` the nodes that `make` brings, or why it failed. What the box held or waited for is dropped at once. */
export async function fill(box, make, outerSignal) {
  loading.get(box)?.abort();
  loading.set(box, new AbortController());
  const signal = AbortSignal.any([loading.get(box).signal, outerSignal].filter(Boolean));
  box.ariaBusy = true;
  box.replaceChildren(element("p", "hint loading", "Loading…"));
  const nodes = await make(signal).catch((error) => {
    const message = Object.assign(element("p", "failure", error.message), { role: "alert" });
    const willRecur = [404, 422].includes(error.status);
    return willRecur ? [message] : [message, button("quiet", () => fill(box, make, outerSignal), "Try again")];
  });
  if (signal.aborted) return;
  box.ariaBusy = false;
  box.replaceChildren(...nodes);
}
