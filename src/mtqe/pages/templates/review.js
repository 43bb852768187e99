"use strict";
// Rows become elements only as they are scrolled to, so that a page of 100,000 opens at once.
const ROWS_AT_ONCE = 100;
const LEVELS = ["error", "warning", "hint", "none"];
const rows = JSON.parse(document.getElementById("data").textContent).map(
  ([file, line, id, languages, score, risk, source, translation, reasons, state]) => ({
    file, line, id, languages, score, risk, source, translation, state,
    reasons: reasons.map(([rule, level, why]) => ({ rule, level, why })),
  }));
const form = document.querySelector("form");
const table = document.getElementById("rows");
const body = table.tBodies[0];
const end = document.getElementById("end");
let matching = [];

const spaced = (name) => name.replaceAll("_", " ");
const counted = (number) => number.toLocaleString("en");

// Drawing rows.

// `append` takes a string as text, so nothing of a user's is ever read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A node is a string, or an `Element` of pages/texts.py.
function drawNode(node) {
  if (typeof node === "string") return node;
  const [tag, className, title, children] = node;
  return Object.assign(element(tag, className, ...children.map(drawNode)), { title });
}

function textCell([nodes, lang, dir], side) {
  return Object.assign(element("td", `text ${side}`, ...nodes.map(drawNode)), { lang, dir });
}

function drawReason({ rule, level, why }) {
  // Each quotation has its own direction.
  const parts = why.split(/("(?:[^"\\]|\\.)*")/).map((part, index) => (index % 2 ? element("bdi", "", part) : part));
  return element("div", "",
    element("span", `badge ${level}`, level), " ", element("b", "", spaced(rule)), element("div", "why", ...parts));
}

function drawRow(row) {
  // A long path is wrapped after a slash.
  const place = `${row.file}:${row.line}`.split(/(?<=\/)/).flatMap((part) => [part, element("wbr", "")]);
  const state = row.state ? [" ", element("span", "badge state", row.state)] : [];
  const made = element("tr", "",
    element("td", "unit",
      element("bdi", "place", ...place), " ", element("span", "languages", row.languages), ...state,
      element("div", "id", row.id)),
    element("td", "number score", row.score?.toFixed(2) ?? ""),
    element("td", "number risk", row.risk === null ? "" : `${Math.round(100 * row.risk)}%`),
    textCell(row.source, "source"), textCell(row.translation, "translation"),
    element("td", "reason", ...row.shownReasons.map(drawReason)));
  made.tabIndex = -1;
  return made;
}

const endObserver = new IntersectionObserver((entries) => {
  if (entries.at(-1).isIntersecting && body.rows.length < matching.length) drawMore();
}, { rootMargin: "1000px" });

function drawMore() {
  body.append(...matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(drawRow));
  // Observing it anew reports whether the end is still in view.
  endObserver.disconnect();
  endObserver.observe(end);
}

// Searching.

const PLAIN_LETTERS = { "ı": "i", "ł": "l", "ø": "o", "đ": "d", "ς": "σ", "ß": "ss", "‘": "'", "’": "'" };

// The text without its case, accents, Hebrew and Arabic vowel signs, invisible marks and kinds of space.
function folded(text) {
  return text.normalize("NFKD").toLowerCase()
    .replace(/[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\p{Cf}]/gu, "")
    .replace(/[ıłøđςß‘’]/g, (letter) => PLAIN_LETTERS[letter])
    .replace(/\s+/g, " ").trim();
}

// An inline code is left out, so that a phrase is found across it.
function textOf(node) {
  if (typeof node === "string") return node;
  const [, className, , children] = node;
  return className.startsWith("code") ? "" : children.map(textOf).join("");
}

function searchedText(row) {
  const texts = [row.source, row.translation].map(([nodes]) => nodes.map(textOf).join(""));
  return folded([row.file, row.id, ...texts, ...row.reasons.map((reason) => reason.why)].join("\0"));
}

// Returns a test of whether a row has the query in its texts, or is at the `file:line` that it names.
function searchFor(query) {
  const wanted = folded(query);
  if (!wanted) return () => true;
  const [, file, line] = wanted.match(/^(?:\.\/)?(.*):(\d+):?$/) ?? [];
  return (row) => (row.searched ??= searchedText(row)).includes(wanted)
    || (row.line === Number(line) && folded(row.file).endsWith(file));
}

// Filtering.

// For each menu, the values under which it lists a row.
const MENUS = {
  level: (row) => [row.level],
  reason: (row) => row.shownReasons.map((reason) => reason.rule),
  file: (row) => [row.file],
  languages: (row) => [row.languages],
  state: (row) => [row.state || "finished"],
};
const menuNames = Object.keys(MENUS);

// Set a row's `shownReasons`, and its `level`, which is the highest of theirs.
function hideReasons(row, hidden) {
  row.shownReasons = row.reasons.filter((reason) => !hidden.includes(reason.rule));
  row.level = LEVELS.find((level) => row.shownReasons.some((reason) => reason.level === level)) ?? "none";
}

// Returns the rows that pass every filter, and each menu's counts of the rows that pass all the others.
function filtered(chosen) {
  const isFound = searchFor(chosen.get("text"));
  const hidden = chosen.getAll("hide");
  const inUse = menuNames.map((name) => [name, chosen.get(name)]).filter(([, value]) => value);
  const byLevel = Object.fromEntries(LEVELS.map((level) => [level, []]));
  const counts = Object.fromEntries(menuNames.map((name) => [name, new Map()]));
  for (const row of rows) {
    hideReasons(row, hidden);
    if ((row.reasons.length && !row.shownReasons.length) || !isFound(row)) continue;
    const failed = inUse.filter(([name, value]) => !MENUS[name](row).includes(value)).map(([name]) => name);
    if (failed.length > 1) continue;
    if (!failed.length) byLevel[row.level].push(row);
    for (const name of failed.length ? failed : menuNames) {
      for (const value of MENUS[name](row)) counts[name].set(value, (counts[name].get(value) ?? 0) + 1);
    }
  }
  return [Object.values(byLevel).flat(), counts];
}

function applyFilters() {
  let counts;
  [matching, counts] = filtered(new FormData(form));
  for (const name of menuNames) {
    for (const option of [...form.elements[name].options].slice(1)) {
      const label = name === "reason" ? spaced(option.value) : option.value;
      option.text = `${label} (${counted(counts[name].get(option.value) ?? 0)})`;
    }
  }
  form.querySelector("output").value = `${counted(matching.length)} of ${counted(rows.length)} rows`;
  form.querySelector("[type=reset]").hidden = !filtersInUse();
  end.textContent = matching.length || !rows.length ? "" : "No row passes these filters.";
  body.replaceChildren();
  drawMore();
}

// The filters are kept in the page's address, so that Back, Reload and a bookmark bring them back.

function filtersInUse() {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
}

function readAddress() {
  const saved = new URLSearchParams(location.hash.slice(1));
  form.elements.text.value = saved.get("text") ?? "";
  for (const name of menuNames) {
    const menu = form.elements[name];
    menu.value = saved.get(name) ?? "";
    if (menu.selectedIndex < 0) menu.value = ""; // The page may have been written again since.
  }
  for (const box of form.querySelectorAll("[name=hide]")) box.checked = saved.getAll("hide").includes(box.value);
  applyFilters();
}

function scrollToFirstRow() {
  const list = document.getElementById("list");
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

form.addEventListener("input", () => {
  history.replaceState(null, "", `#${filtersInUse()}`);
  applyFilters();
  scrollToFirstRow();
});
form.addEventListener("reset", (event) => {
  event.preventDefault();
  history.replaceState(null, "", "#");
  form.elements.level.focus({ preventScroll: true }); // The button is about to be hidden.
  readAddress();
  scrollToFirstRow();
});
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("hashchange", readAddress);

// The keyboard.

// Focus the row after or before the present one or, if none has the focus, the first one in view.
function focusRow(step) {
  const top = Math.max(0, form.getBoundingClientRect().bottom);
  const present = document.activeElement.closest("#rows tbody tr");
  if (present && present === body.lastChild) drawMore();
  const next = present
    ? body.rows[present.sectionRowIndex + step]
    : [...body.rows].find((row) => row.getBoundingClientRect().top >= top);
  if (!next) return;
  next.style.scrollMarginTop = `${form.offsetHeight}px`;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("select, [type=search]");
  if (event.key === "Enter" && event.target === form.elements.text) focusRow(1);
  else if (event.key === "/" && event.target !== form.elements.text) form.elements.text.select();
  else if (event.key === "j" && !isTyping) focusRow(1);
  else if (event.key === "k" && !isTyping) focusRow(-1);
  else return;
  event.preventDefault();
});

// Setting up.

for (const row of rows) hideReasons(row, []);
for (const name of menuNames) {
  const present = new Set(rows.flatMap(MENUS[name]));
  const values = name === "level" ? LEVELS.filter((level) => present.has(level)) : [...present].sort();
  form.elements[name].append(new Option("All", ""), ...values.map((value) => new Option(value, value)));
  form.elements[name].parentElement.hidden = values.length < 2 && name !== "level";
}
for (const { value } of [...form.elements.reason.options].slice(1)) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", name: "hide", value });
  form.querySelector("fieldset").append(element("label", "", box, spaced(value)));
}
form.querySelector("fieldset").hidden = form.elements.reason.length < 2;
for (const column of ["score", "risk"]) {
  table.classList.toggle(`no-${column}`, rows.every((row) => row[column] === null));
}
readAddress();
