// Titles and ids are the users' own text. They reach the document only as text nodes and attribute values.

const N_MATCHES = 12;
const N_RECOMMENDED = 8;
const N_REASONS = 3;
const TYPING_PAUSE_MS = 120;
const CAUSES = { trending: "Trending now, whatever the basket", popular: "Popular, whatever the basket" };

const basket = new Map();
const find = (selector) => document.querySelector(selector);
const nameOf = (item) => item.title ?? item.item_id;
const figure = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 }).format;
let key = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function ask(path, signal, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    // Ids travel as strings, because a JavaScript number rounds those above 2^53.
    body: JSON.stringify({ ...body, text_ids: true }),
  };
  const response = await fetch(path, { signal, headers, ...post });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server answered ${response.status}.`), { status: response.status });
}

function showProblem(text) {
  Object.assign(find("#problem"), { textContent: text, hidden: !text });
}

function showLock(locked) {
  find("#unlock").hidden = !locked;
  find("main").hidden = locked;
  if (locked) find("#key").focus();
}

/** Each run of the task cancels the one before, so that a slow answer never replaces a newer one. */
function latestOnly(task) {
  let running;
  return async () => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await task(signal);
      showProblem("");
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) {
        showLock(true);
        showProblem(key ? "That is not this server's key." : "");
      } else {
        showProblem(error.status ? error.message : "The server cannot be reached.");
      }
    }
  };
}

function label(item) {
  const id = nameOf(item) === item.item_id ? [] : [element("bdi", "id", item.item_id)];
  return element("span", "label", element("bdi", "name", nameOf(item)), ...id);
}

function toggleButton(item, className, ...children) {
  const button = element("button", className, ...children);
  button.dataset.id = item.item_id;
  button.ariaLabel = `${nameOf(item)} in the basket`;
  button.ariaPressed = basket.has(item.item_id);
  button.onclick = () => {
    if (!basket.delete(item.item_id)) basket.set(item.item_id, item);
    showBasket();
  };
  return button;
}

function showBasket() {
  const chips = [...basket.values()].map((item) => toggleButton(item, "chip", element("bdi", "name", nameOf(item))));
  find("#basket").replaceChildren(...chips.map((chip) => element("li", "", chip)));
  find("#empty").hidden = !basket.size;
  for (const button of document.querySelectorAll("[data-id]")) button.ariaPressed = basket.has(button.dataset.id);
  showRecommendations();
}

const showMatches = latestOnly(async (signal) => {
  const query = new URLSearchParams({ q: find("#search").value, n: N_MATCHES, text_ids: true });
  const { items } = await ask(`items?${query}`, signal);
  find("#matches").replaceChildren(...items.map((item) => element("li", "", toggleButton(item, "match", label(item)))));
});

const showRecommendations = latestOnly(async (signal) => {
  const history = [...basket.keys()];
  const { items } = await ask("recommend", signal, { history, n: N_RECOMMENDED });
  const explain = async ({ item_id, source }) =>
    source === "popular" ? null : reasonsFrom((await ask("explain", signal, { history, item: item_id })).items);
  const reasons = await Promise.all(items.map(explain));
  const largest = Math.max(...reasons.flatMap((own) => own ?? []).map(({ size }) => Math.abs(size)));
  find("#basis").textContent = history.length ? "Each score is the sum of the parts beside it" : "For an empty basket";
  find("#recommendations").replaceChildren(...items.map((item, place) => row(item, reasons[place], largest)));
});

/** Name the largest parts of a score and add up the others, so that what is shown still sums to the score. */
function reasonsFrom(parts) {
  const reasons = parts.map((part) => ({
    text: CAUSES[part.source] ?? (part.reason ? `${nameOf(part)}: ${part.reason}` : nameOf(part)),
    kind: part.source in CAUSES ? "general" : "",
    size: part.contribution,
  }));
  if (reasons.length <= N_REASONS) return reasons;
  const rest = reasons.splice(N_REASONS - 1);
  const size = rest.reduce((sum, reason) => sum + reason.size, 0);
  return [...reasons, { text: `${rest.length} smaller parts`, kind: "general", size }];
}

function reasonLine({ text, kind, size }, largest) {
  const bar = element("span", size < 0 ? "bar against" : "bar");
  bar.style.width = `${(100 * Math.abs(size)) / (largest || 1)}%`;
  const name = Object.assign(element("bdi", "name", text), { title: text });
  const amount = element("span", "amount", `${size < 0 ? "−" : "+"}${figure(Math.abs(size))}`);
  return element("li", kind, name, element("span", "track", bar), amount);
}

function row(item, reasons, largest) {
  const what = element("div", "what", label(item));
  if (reasons) what.append(element("span", "score", `Score ${figure(item.score)}`));
  const why = reasons
    ? element("ul", "why", ...reasons.map((reason) => reasonLine(reason, largest)))
    : element("p", "why hint", "Popular with everyone");
  return element("li", "", element("span", "rank", item.rank), what, why, toggleButton(item, "add"));
}

const start = latestOnly(async (signal) => {
  const { model } = await ask("info", signal);
  find("#summary").textContent = `${model.items.toLocaleString("en")} items · ${model.users.toLocaleString("en")} users`;
  find("#search").placeholder = model.titles ? "Search by title or id" : "Search by id";
  showLock(false);
  showMatches();
  showBasket();
});

let typing;
find("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(showMatches, TYPING_PAUSE_MS);
};
find("#empty").onclick = () => {
  basket.clear();
  showBasket();
};
find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  key = find("#key").value.trim();
  start();
};
start();
