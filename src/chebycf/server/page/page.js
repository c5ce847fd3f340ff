import { access, get, search } from "./api.js";
import { button, counted, element, fill, find, hint, label } from "./dom.js";
import { buildFilters, showFilters } from "./filters.js";
import { addToBasket, go, linkTo, state } from "./state.js";
import { VIEWS } from "./views.js";

const N_MATCHES = 12;
const TYPING_PAUSE_MS = 120;
const WATCH_PAUSE_MS = 2000;

const moment = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium" }).format;
const isOpen = () => !find("main").hidden;
const searchRoute = () => (state().view === "customer" ? "users" : "items");

let shownModel = null; // When its file was written.
let isReplaced = false;
let searchedRoute = null;
let viewing;

function say(selector, text) {
  // A screen reader would repeat a text that is set again.
  if (find(selector).textContent !== text) Object.assign(find(selector), { textContent: text, hidden: !text });
}

function showView() {
  const now = state();
  const hadFocus = find("#view").contains(document.activeElement);
  viewing?.abort();
  viewing = new AbortController();
  find("#view").replaceChildren(...VIEWS[now.view](now, viewing.signal));
  if (hadFocus) find("#view").focus();
  for (const tab of document.querySelectorAll("nav a")) {
    tab.href = linkTo({ view: tab.dataset.view });
    tab.ariaCurrent = tab.dataset.view === now.view ? "page" : null;
  }
  showFilters();
  if (searchedRoute === searchRoute()) return markMatches();
  find("#search").value = "";
  showMatches();
}

async function showMatches(pause = 0) {
  const route = (searchedRoute = searchRoute());
  find("[for=search]").textContent = route === "users" ? "Find customers" : "Find items";
  find("#search").placeholder = route === "users" ? "Search by id" : "Search by title or id";
  await fill(find("#matches"), async (signal) => {
    await new Promise((resume) => setTimeout(resume, pause));
    const found = await search(route, find("#search").value, N_MATCHES, signal);
    return found.length ? found.map(match) : [hint("Nothing matches.")];
  });
  markMatches();
}

function match({ user_id: user, item_id: item, title }) {
  const choose = () => (state().view === "basket" ? addToBasket(item) : go(user === undefined ? { item } : { user }));
  return Object.assign(button("match", choose, label({ item_id: user ?? item, title })), { value: user ?? item });
}

function markMatches() {
  const { view, user, item, basket } = state();
  const chosen = { customer: [user], item: [item], basket }[view];
  for (const each of document.querySelectorAll(".match")) each.ariaCurrent = chosen.includes(each.value);
}

/** Keep up with the server: show another model as soon as it serves one, and say when it has refused one. */
async function followModel() {
  try {
    const { model_modified: modified, replacement_refused: isRefused } = await get("health");
    const { model, refusal } = modified !== shownModel || isRefused ? await get("info") : {};
    if (modified !== shownModel) showModel(model, modified);
    say("#notice", isReplaced ? "The model was replaced. These lists come from the new one." : "");
    say("#problem", refusal ? `A new model file was refused, so this is still the old model. ${refusal}` : "");
  } catch (error) {
    if (error.status !== 401) say("#problem", error.message);
  }
}

function showModel(model, modified) {
  isReplaced = shownModel !== null;
  shownModel = modified;
  const facts = [counted(model.items, "item"), counted(model.users, "customer"), `saved ${moment(new Date(modified))}`];
  find("#summary").textContent = facts.join(" · ");
  const wasLocked = !find("#unlock").hidden;
  find("#unlock").hidden = true;
  find("main").hidden = false;
  if (wasLocked) find("#search").focus();
  showMatches();
  showView();
  buildFilters();
}

addEventListener("locked", () => {
  shownModel = null;
  find("main").hidden = true;
  find("#unlock").hidden = false;
  find("#key").focus();
  say("#problem", access.key ? "That is not this server's key." : "");
});
addEventListener("hashchange", () => isOpen() && showView());
addEventListener(
  "click",
  (event) => {
    // The second click of a double click would land on whatever the first has put under the pointer.
    if (event.detail < 2 || !event.target.closest("a, button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
find("#search").oninput = () => showMatches(TYPING_PAUSE_MS);
find("#unfilter").onclick = () => {
  go({ where: {} });
  find("#filters summary").focus();
};
find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  access.key = find("#key").value.trim();
  followModel();
};
find("#filters").open = matchMedia("(width > 56rem)").matches;

while (true) {
  if (find("#unlock").hidden) await followModel();
  await new Promise((resume) => setTimeout(resume, WATCH_PAUSE_MS));
}
