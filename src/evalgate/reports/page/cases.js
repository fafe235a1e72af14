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

const badge = (status) => element("span", `badge ${status.split(" ").includes("expected") ? "passed" : status}`, status);
const texts = (entries) =>
  Object.entries(entries).flatMap(([label, text]) => [element("h3", "", label), element("pre", "", text)]);

const marks = (faults) => faults.map((name) => element("span", "badge failed", name));

function step(className, [name, owner, faults, erred, details], ...cells) {
  const label = element("span", "name", element("code", "", name), ...marks(faults), erred ? badge("error") : "");
  const summary = element("summary", "", label, element("span", "muted", owner), ...cells);
  const state = faults.length ? "failed at-fault" : erred ? "error" : "";
  return element("details", `${className} ${state}`, summary, element("pre", "", details || "No details are listed."));
}

function span(fields) {
  const [depth, start, length, ms] = fields.slice(5);
  const bar = element("i", "");
  Object.assign(bar.style, { left: `${Math.min(start, 99)}%`, width: `${length}%` });
  const time = ms === null ? "" : `${ms.toLocaleString("en", { maximumFractionDigits: ms < 10 ? 2 : 0 })} ms`;
  const node = step("span", fields, element("span", "lane", ms === null ? "" : bar), element("span", "muted", time));
  node.style.setProperty("--depth", Math.min(depth, 12));
  return node;
}

function steps(title, list, show) {
  if (!list?.rows.length) return [];
  const more = list.more ? element("p", "muted", `${count(list.more)} more are in results.jsonl.`) : "";
  return [element("h3", "", title), element("div", "steps", ...list.rows.map(show)), more];
}

function turn(said) {
  const answer = element("pre", said.faults?.length ? "failed at-fault" : "", said.answer);
  return element("div", said.number ? "turn" : "",
    ...(said.number ? texts({ [`Turn ${said.number}`]: said.input }) : []),
    ...steps("Tool calls", said.calls, (fields) => step("call", fields)),
    ...steps("Trace", said.spans, span),
    ...(said.answer ? [element("h3", "", "Answer", ...marks(said.faults)), answer] : []),
    ...texts(said.texts));
}

function sample(result, several) {
  const logged = (log, title = "Log") =>
    log ? element("details", "", element("summary", "muted", title), element("pre", "", log)) : "";
  const rows = result.checks.map(([status, name, reason, log]) =>
    element("tr", "", element("td", "", badge(status)), element("td", "", name), element("td", "", reason, logged(log))));
  return [
    several ? element("h3", "", `Sample ${result.number} `, badge(result.status)) : "",
    ...result.turns.map(turn),
    element("table", "", ...rows),
    logged(result.judges, "The judges' replies"),
    result.facts && element("h3", "", result.facts),
  ];
}

function row(item, index) {
  const summary = element("summary", "", badge(item.standing), Object.assign(element("strong", "", item.id), { title: item.id }),
    element("span", "muted", item.why || item.input), element("span", "", item.score ?? "–"));
  const details = element("details", "case", summary);
  const fill = () => details.children.length > 1 || details.append(element("div", "body",
    element("p", "muted", item.about),
    ...texts({ ...(item.samples[0].turns[0]?.number ? {} : { Input: item.input }), ...item.details }),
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

const textIn = (value) => typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(textIn);

function searchable(item) {
  return textIn([item.id, item.about, item.input, item.details, item.samples]).join("\n").toLowerCase();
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
