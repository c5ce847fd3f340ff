// Each view returns its panels at once. A panel fills itself, and stops when the view's signal is aborted.

import { get, rowsOf } from "./api.js";
import { button, counted, element, fill, hint, label, nameOf } from "./dom.js";
import { explanation } from "./reasons.js";
import { addToBasket, go, linkTo } from "./state.js";

const N_LISTED = 8;
const N_HISTORY = 50;
const UNKNOWN = "unknown to this model";

const day = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" }).format;

export const VIEWS = { customer, item, basket };

function customer({ user, where }, signal) {
  if (user === null) return [invitation("Choose a customer to see their history, new picks and what they may buy again.")];
  const [asked, again] = [{ user }, { user, exclude_seen: false }];
  return [
    element("h2", "subject", "Customer ", element("bdi", "", user)),
    panel("History", signal, () => history(user, signal)),
    panel("New picks", signal, () => itemList("recommend", asked, where, signal, asked)),
    panel("Buy again", signal, () => itemList("again", asked, where, signal, again)),
  ];
}

function item({ item, where }, signal) {
  if (item === null) return [invitation("Choose an item to see its alternatives, what goes with it and who may want it.")];
  const subject = element("div", "subject");
  const heading = async () => {
    const [found] = await rowsOf("titles", { items: [item] }, signal);
    return [element("h2", "", label(found)), found.known ? addButton(found) : hint(UNKNOWN)];
  };
  fill(subject, heading, signal);
  return [
    subject,
    panel("Alternatives", signal, () => itemList("similar", { item }, where, signal)),
    panel("Goes with", signal, () => itemList("together", { item }, where, signal)),
    panel("Audience", signal, () => audience(item, signal)),
  ];
}

function basket({ basket, where }, signal) {
  const asked = { history: basket };
  return [
    panel("Basket", signal, () => chips(basket, signal), "wide"),
    panel("Recommended", signal, () => itemList("recommend", asked, where, signal, asked), "wide"),
  ];
}

const invitation = (text) => element("p", "panel wide hint", text);

function panel(title, signal, make, className = "") {
  const box = element("div", "");
  fill(box, make, signal);
  return Object.assign(element("section", `panel ${className}`, element("h2", "", title), box), { ariaLabel: title });
}

function link(changes, ...children) {
  return Object.assign(element("a", "", ...children), { href: linkTo(changes) });
}

const itemLink = (item) => link({ view: "item", item: item.item_id }, label(item));

function addButton(item) {
  const made = button("add", () => addToBasket(item.item_id));
  return Object.assign(made, { ariaLabel: `Add ${nameOf(item)} to the basket`, title: "Add to the basket" });
}

async function chips(basket, signal) {
  if (!basket.length) return [hint("Nothing yet. Find an item and add it.")];
  const chip = (item) => {
    const remove = () => go({ basket: basket.filter((id) => id !== item.item_id) });
    const made = button("chip", remove, element("bdi", "", nameOf(item)), item.known ? "" : ` (${UNKNOWN})`);
    return Object.assign(made, { ariaLabel: `Remove ${made.textContent}` });
  };
  const items = await rowsOf("titles", { items: basket }, signal);
  return [element("div", "chips", ...items.map(chip), button("quiet", () => go({ basket: [] }), "Empty it"))];
}

async function history(user, signal) {
  const { items, total } = await get("history", { user, n: N_HISTORY }, signal);
  const entry = (item) => {
    const facts = [item.count > 1 && `${item.count} times`, item.time !== null && day(1000 * item.time)];
    return element("li", "", itemLink(item), hint(facts.filter(Boolean).join(" · ")));
  };
  const cut = total > items.length ? `, of which ${items.length} are shown` : "";
  return [hint(counted(total, "item") + cut), element("ul", "history", ...items.map(entry))];
}

async function audience(item, signal) {
  const users = await rowsOf("audience", { item, n: N_LISTED }, signal);
  const entry = ({ user_id: user, rank }) =>
    ranked(rank, link({ view: "customer", user }, "Customer ", element("bdi", "name", user)));
  return users.length ? [element("ol", "", ...users.map(entry))] : [hint("Every customer has it already.")];
}

const ranked = (rank, ...children) => element("li", "", element("span", "rank", rank), ...children);

/** With `explained`, which says whom the scores are for, each row gets its reason. */
async function itemList(route, asked, where, signal, explained) {
  const isFiltered = Object.keys(where).length > 0;
  const items = await rowsOf(route, { ...asked, n: N_LISTED, ...(isFiltered && { where }) }, signal);
  if (!items.length) return [hint(isFiltered ? "No item passes the filters." : "There is nothing to list.")];
  const rows = items.map((item) => ranked(item.rank, itemLink(item), addButton(item)));
  if (explained) addReasons(items, rows, explained, signal);
  return [element("ol", "", ...rows)];
}

async function addReasons(items, rows, whom, signal) {
  const boxes = rows.map((row) => row.appendChild(element("div", "why")));
  // One at a time, so that a page never fills the server's queue.
  for (const [place, item] of items.entries()) {
    const reason = async () => {
      if (item.source === "popular") return ["Popular with everyone."];
      const parts = await rowsOf("explain", { ...whom, item: item.item_id }, signal);
      return [explanation(item, parts, "user" in whom ? "they" : "you")];
    };
    await fill(boxes[place], reason, signal);
  }
}
