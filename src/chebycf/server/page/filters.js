// A control for each column of the catalogue. Together they make the `where` of every list of items.

import { get } from "./api.js";
import { element, fill, find, hint } from "./dom.js";
import { go, state } from "./state.js";

let controls = [];

export async function buildFilters() {
  await fill(find("#columns"), async (signal) => {
    const { columns } = await get("columns", null, signal);
    // Items that are not available are in no list anyway.
    controls = columns.filter(({ name }) => name !== "available").map(controlFor);
    return controls.length ? controls.map(({ node }) => node) : [hint("The model has no catalogue columns.")];
  });
  showFilters();
}

export function showFilters() {
  const where = new Map(Object.entries(state().where));
  for (const { name, show } of controls) show(where.get(name));
  find("#filtered").textContent = [...where.keys()].join(", ");
  find("#unfilter").hidden = !where.size;
}

function controlFor(column) {
  const { name, kind, distinct, values } = column;
  const { fields, read, show } = (kind === "number" ? range : distinct > values.length ? typed : menu)(column);
  const node = element("fieldset", "", element("legend", "", name), ...fields);
  node.onchange = () => {
    const where = { ...state().where, [name]: read() };
    go({ where: Object.fromEntries(Object.entries(where).filter(([, value]) => value !== undefined)) });
  };
  return { name, node, show };
}

function menu({ name, kind, values }) {
  const textOf = (value) => (kind === "yes/no" ? (value ? "Yes" : "No") : value);
  const options = values.map(({ value, count }) => new Option(`${textOf(value)} (${count.toLocaleString("en")})`));
  const field = Object.assign(element("select", "", new Option("Any"), ...options), { ariaLabel: name });
  return {
    fields: [field],
    read: () => values[field.selectedIndex - 1]?.value,
    show: (chosen) => (field.selectedIndex = 1 + values.findIndex(({ value }) => value === chosen)),
  };
}

/** For more values than the server lists: any can be typed, and the commonest are suggested. */
function typed({ name, values }) {
  const suggestions = element("datalist", "", ...values.map(({ value }) => new Option(value)));
  const field = Object.assign(element("input", ""), { ariaLabel: name, placeholder: "Any" });
  field.setAttribute("list", (suggestions.id = `values-${encodeURIComponent(name)}`));
  return {
    fields: [field, suggestions],
    read: () => field.value.trim() || undefined,
    show: (chosen) => (field.value = chosen ?? ""),
  };
}

function range(column) {
  const fields = Object.entries({ min: "from", max: "to" }).map(([name, word]) => {
    const texts = { ariaLabel: `${column.name} ${word}`, placeholder: `${word} ${column[name] ?? ""}` };
    return Object.assign(element("input", ""), { name, type: "number", step: "any", ...texts });
  });
  return {
    fields,
    read() {
      const bounds = fields.filter(({ value }) => value).map(({ name, valueAsNumber }) => [name, valueAsNumber]);
      return bounds.length ? Object.fromEntries(bounds) : undefined;
    },
    show: (chosen) => fields.forEach((field) => (field.value = chosen?.[field.name] ?? "")),
  };
}
