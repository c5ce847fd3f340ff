// Why an item is in a list: a sentence, which opens on the parts of the score.

import { counted, element, nameOf } from "./dom.js";

const N_NAMED = 2;
const N_PARTS = 5;
const FAIR_SHARE = 0.25; // Of the largest part. A smaller one is no reason worth naming.
const CAUSES = { trending: "Trending", popular: "Popular" };

const figure = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, signDisplay: "exceptZero" }).format;
const isGeneral = (part) => part.source in CAUSES;

/** `who` is "you" or "they", and `parts` are the rows of /explain. */
export function explanation(item, parts, who) {
  const lines = parts.slice(0, N_PARTS).map((part) => line(describe(part), part.contribution));
  const rest = parts.slice(N_PARTS);
  const restSize = rest.reduce((sum, part) => sum + part.contribution, 0);
  if (rest.length) lines.push(line([counted(rest.length, "other part")], restSize));
  const total = element("li", "total", element("span", "", "Score"), element("span", "", figure(item.score)));
  const summary = element("summary", "", ...sentence(item, parts, who));
  return element("details", "", summary, element("ul", "parts", ...lines, total));
}

function sentence(item, parts, who) {
  const helping = parts.filter((part) => part.contribution > 0).toSorted((a, b) => b.contribution - a.contribution);
  if (!helping.length) return ["Nothing speaks for it. It is the best that is left."];
  const own = helping.filter((part) => !isGeneral(part));
  const named = own.filter((part) => part.contribution >= FAIR_SHARE * own[0].contribution).slice(0, N_NAMED);
  const itself = named.find((part) => part.item_id === item.item_id);
  const others = named.filter((part) => part !== itself).map((part) => element("bdi", "cause", nameOf(part)));
  const clauses = [
    isGeneral(helping[0]) && [`it is ${helping[0].source}`],
    itself && [`${who} ${itself.reason ?? "have had it before"}`],
    others.length && [`${who} have `, ...joined(others, " and ")],
  ];
  return ["Because ", ...joined(clauses.filter(Boolean), ", and "), "."];
}

const joined = (pieces, between) => pieces.flatMap((piece) => [between, piece].flat()).slice(1);

function describe(part) {
  if (isGeneral(part)) return [`${CAUSES[part.source]} with everyone`];
  return [element("bdi", "", nameOf(part)), part.reason ? `: ${part.reason}` : ""];
}

function line(nodes, size) {
  return element("li", "", element("span", "", ...nodes), element("span", "amount", figure(size)));
}
