"use strict";
// Lists the cases a page at a time. Text enters the page only as text nodes.

const PAGE = 100;
const OPENED = 5;
const ORDER = ["blocks", "failed", "error", "known failure", "missing", "passed"];

const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");
const form = document.querySelector(".filters");
const cases = byId("data").textContent.split("\n").filter(Boolean).map((line) => JSON.parse(line));
cases.sort((a, b) => ORDER.indexOf(a.standing) - ORDER.indexOf(b.standing));
const unlisted = Number(byId("cases").dataset.total) - cases.length;
let matching = cases;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const badge = (status) => element("span", `badge ${status}`, status);
const texts = (entries) =>
  Object.entries(entries).flatMap(([label, text]) => [element("h3", "", label), element("pre", "", text)]);

function sample(result, several) {
  const rows = result.checks.map(([status, name, reason]) =>
    element("tr", "", ...[badge(status), name, reason].map((cell) => element("td", "", cell))));
  return [
    several ? element("h3", "", `Sample ${result.number} `, badge(result.status)) : "",
    ...texts(result.texts),
    element("table", "", ...rows),
    result.facts && element("h3", "", result.facts),
  ];
}

function row(item, index) {
  const summary = element("summary", "", badge(item.standing), Object.assign(element("strong", "", item.id), { title: item.id }),
    element("span", "muted", item.why || item.input), element("span", "", item.score ?? "–"));
  const details = element("details", "case", summary);
  const fill = () => details.children.length > 1 || details.append(element("div", "body",
    element("p", "muted", item.about),
    ...texts({ Input: item.input, ...item.details }),
    ...item.samples.flatMap((result) => sample(result, item.samples.length > 1))));
  details.addEventListener("toggle", fill);
  if (index < OPENED && item.standing !== "passed") {
    fill();
    details.open = true;
  }
  return details;
}

function showMore() {
  const list = byId("list");
  const start = list.children.length;
  list.append(...matching.slice(start, start + PAGE).map((item, index) => row(item, start + index)));
  const shown = list.children.length;
  const note = unlisted ? ` ${count(unlisted)} more are only in results.jsonl.` : "";
  byId("count").textContent = (shown ? `Showing ${count(shown)} of ${count(matching.length)}.` : "No case matches.") + note;
  byId("more").hidden = shown === matching.length;
}

function searchable(item) {
  const results = item.samples.flatMap((result) => [...Object.values(result.texts), ...result.checks.flat()]);
  return [item.id, item.about, item.input, ...Object.values(item.details), ...results].join("\n").toLowerCase();
}

function filter() {
  const { text, standing, category } = Object.fromEntries(new FormData(form));
  const terms = text.toLowerCase().split(/\s+/).filter(Boolean);
  matching = cases.filter((item) =>
    (!standing || item.standing === standing) && (!category || item.category === category) &&
    terms.every((term) => (item.text ??= searchable(item)).includes(term)));
  byId("list").replaceChildren();
  showMore();
}

for (const standing of ORDER) {
  const total = cases.filter((item) => item.standing === standing).length;
  if (total) form.elements.standing.append(new Option(`${standing} (${count(total)})`, standing));
}
form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", showMore);
filter();
