// All that the page shows follows from the URL's fragment, which no server or proxy logs.

const VIEWS = ["customer", "item", "basket"];

export function state() {
  const given = new URLSearchParams(location.hash.slice(1));
  return {
    view: VIEWS.includes(given.get("view")) ? given.get("view") : "basket",
    user: given.get("user"),
    item: given.get("item"),
    basket: [...new Set(given.getAll("basket"))],
    where: filtersIn(given.get("where")),
  };
}

function filtersIn(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {}; // The link was cut short.
  }
}

export function linkTo(changes) {
  const { where, ...others } = { ...state(), ...changes };
  const all = { ...others, where: Object.keys(where).length ? JSON.stringify(where) : null };
  const pairs = Object.entries(all).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
  return `#${new URLSearchParams(pairs)}`;
}

export function go(changes) {
  location.hash = linkTo(changes);
}

export function addToBasket(id) {
  go({ view: "basket", basket: [...new Set([...state().basket, id])] });
}
