"use strict";
// The worklist and the view of one case. The log's text enters the page only as text nodes.

const PAGE = 15, DAY = 86400, LOW = 2, HIGH = 22; // rows; seconds; the places of 10% and 90% among a case's levels
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const cases = data.rows.map((values, place) => {
  const row = { place };
  data.fields.forEach((field, n) => (row[field] = values[n]));
  row.last = data.activities[row.last];
  row.next = data.activities[row.next];
  return row;
});

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Words

const number = (value) => value.toLocaleString("en");
const percent = (chance) => (chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`);

function duration(seconds) {
  const [unit, size] = [["day", DAY], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  const amount = +(seconds / size).toFixed(seconds < 10 * size ? 1 : 0);
  return `${number(amount)} ${unit}${amount === 1 ? "" : "s"}`;
}

function clock(locale, parts) {
  const format = new Intl.DateTimeFormat(locale, { timeZone: data.zone, ...parts });
  return (seconds) => format.format(1000 * (data.asOf + seconds));
}
const DATE = { day: "numeric", month: "short" }, TIME = { hour: "2-digit", minute: "2-digit" };
const typical = cases.map((row) => row.finish).sort((a, b) => a - b)[cases.length >> 1];
const brief = typical < 2 * DAY ? { ...DATE, ...TIME, ...(typical < 600 && { second: "2-digit" }) } : DATE;
const shortDate = clock("en-GB", brief), longDate = clock("en-GB", { ...brief, year: "numeric" });
const exactDate = clock("en-GB", { ...DATE, ...TIME, year: "numeric" }), yearOf = clock("en-GB", { year: "numeric" });
const isoDate = clock("sv-SE", { dateStyle: "short", timeStyle: "medium" });
const date = (seconds) => (brief.hour && yearOf(seconds) === yearOf(0) ? shortDate : longDate)(seconds);

function standing(row) {
  const name = data.standings[row.standing];
  return html("span", { class: "standing", "data-standing": name }, name);
}
const stalled = (row) => data.standings[row.standing] === "Stalled";

// The table. A column has the `field` that it sorts by, and a `cell`; phones leave out the minor ones.

const columns = [
  { field: "case", title: "Case", cell: (row) => html("button", { "aria-haspopup": "dialog" }, row.case) },
  { field: "standing", title: "Status", cell: standing },
  { field: "late", title: "Chance late", style: "number", cell: (row) => percent(row.late) },
  { field: "last", title: "Last activity", style: "minor" },
  { field: "since", title: "Quiet for", style: "number minor", sign: -1, cell: (row) => duration(-row.since) },
  { field: "next", title: "Likely next", style: data.timed ? "minor" : "", cell: (row) => `${row.next} (${percent(row.chance)})` },
  { field: "due", title: "Due", style: "date minor", cell: (row) => date(row.due) },
  { field: "finish", title: "Expected finish", style: "date", cell: (row) => (stalled(row) ? "–" : date(row.finish)) },
  ...data.extras.map(({ title, chance }, n) => ({
    field: `extra${n}`, title, extra: true, style: chance ? "number minor" : "minor",
    cell: chance ? (row) => percent(row[`extra${n}`]) : undefined,
  })),
].filter((column) => data.fields.includes(column.field));
const cell = (column, row) => (row[column.field] === null ? "–" : column.cell?.(row) ?? String(row[column.field]));

let sorted = cases, matching = cases, start = 0;

function sortBy(column, header) {
  const first = column.style?.includes("number") ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[header.ariaSort] ?? first;
  for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
  header.ariaSort = order;
  const sign = (order === "ascending" ? 1 : -1) * (column.sign ?? 1);
  const words = new Intl.Collator("en", { numeric: true }).compare;
  const key = (row) => (column.field === "finish" && stalled(row) ? null : row[column.field]);
  const known = cases.filter((row) => key(row) !== null);
  known.sort((a, b) => sign * (typeof key(a) === "string" ? words(key(a), key(b)) : key(a) - key(b)));
  sorted = known.concat(cases.filter((row) => key(row) === null));
  filter();
}

function filter() {
  const sought = $("#search").value.trim().toLowerCase(), wanted = $("#standing").value, last = $("#last").value;
  const texts = columns.filter((column) => column.extra || ["case", "last", "next"].includes(column.field));
  matching = sorted.filter((row) =>
    (!wanted || data.standings[row.standing] === wanted) && (!last || row.last === last) &&
    (!sought || texts.some(({ field }) => String(row[field] ?? "").toLowerCase().includes(sought))));
  turnTo(0);
}

function turnTo(place) {
  if (place < 0 || (place && place >= matching.length)) return;
  start = place;
  const rows = matching.slice(start, start + PAGE);
  $("#worklist tbody").replaceChildren(...rows.map((row) => {
    const line = html("tr", {}, columns.map((column, n) =>
      n ? html("td", { class: column.style ?? "" }, cell(column, row)) : html("th", { scope: "row" }, cell(column, row))));
    line.onclick = () => showCase(row);
    return line;
  }));
  const among = matching.length < cases.length ? ` that match, out of ${number(cases.length)}` : "";
  const cut = cases.length < data.total
    ? ` This page holds only the top ${number(cases.length)} of ${number(data.total)} cases; --out FILE writes them all.` : "";
  $("#shown").textContent = (rows.length
    ? `Showing ${number(start + 1)}–${number(start + rows.length)} of ${number(matching.length)}${among}. Choose a case to see why.`
    : "No case matches.") + cut;
  $("#earlier").ariaDisabled = start === 0;
  $("#later").ariaDisabled = start + PAGE >= matching.length;
}

function download() {
  const fields = [
    ["case", "case"], ["standing", "status", (code) => data.standings[code]], ["late", "p_late"], ["last", "activity"],
    ["since", "timestamp", isoDate], ["next", "next_activity"], ["chance", "next_probability"], ["due", "due_at", isoDate],
    ["finish", "finish_at", isoDate], ["low", "finish_at_low", isoDate], ["high", "finish_at_high", isoDate],
    ...data.extras.map(({ title }, n) => [`extra${n}`, title]),
  ].filter(([field]) => data.fields.includes(field));
  // A spreadsheet would run text that begins like a formula.
  const quoted = (value) =>
    typeof value === "string" ? `"${value.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"` : value ?? "";
  const lines = [
    fields.map(([, title]) => title),
    ...matching.map((row) => fields.map(([field, , words]) => (words && row[field] !== null ? words(row[field]) : row[field]))),
  ];
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.map(quoted).join(",")}\r\n`)], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "worklist.csv" }).click();
}

// One case

function finishChart(row, days) {
  const levels = days.map((value) => value * DAY), [left, right, top, bottom] = [42, 405, 24, 150];
  const due = row.due > 0 && row.due < 3 * levels.at(-1) ? row.due : null;
  const end = Math.max(levels.at(-1), 1.05 * due, 1);
  const x = (seconds) => left + (right - left) * seconds / end, y = (share) => bottom - (bottom - top) * share;
  const text = (at, height, anchor, words, more = {}) => svg("text", { x: at, y: height, "text-anchor": anchor, ...more }, words);
  const curve = levels.map((seconds, n) => `${x(seconds)},${y((n + 0.5) / levels.length)}`).join(" ");
  return svg("svg", { class: "chart", viewBox: "0 0 420 174", role: "img", "aria-label": "The chance of having finished, by date" },
    svg("rect", { x: x(levels[LOW]), y: top, width: x(levels[HIGH]) - x(levels[LOW]), height: bottom - top, fill: "#e3edf8" }),
    [0, 0.5, 1].map((share) => [
      svg("path", { d: `M${left} ${y(share)}H${right}`, stroke: share ? "#d9dde3" : "#8b95a1" }),
      text(left - 6, y(share) + 4, "end", `${100 * share}%`),
    ]),
    text(left, bottom + 17, "start", date(0)), text(x(end / 2), bottom + 17, "middle", date(end / 2)),
    text(right, bottom + 17, "end", date(end)),
    svg("polyline", { points: `${left},${bottom} ${curve}`, fill: "none", stroke: "#1f5fa8", "stroke-width": 2 }),
    due !== null && [
      svg("path", { d: `M${x(due)} ${top - 6}V${bottom}`, stroke: "#a3243b", "stroke-width": 2, "stroke-dasharray": "5 3" }),
      text(x(due), top - 11, due > end / 2 ? "end" : "start", `Due ${date(due)}`, { fill: "#a3243b", "font-weight": 600 }),
    ]);
}

function outlook(row) {
  const finish = `finish around ${date(row.finish)} (80% range: ${date(row.low)} to ${date(row.high)}).`;
  const deadline = row.due == null ? ""
    : row.due < 0 ? ` It was due ${duration(-row.due)} ago, on ${date(row.due)}.`
    : ` It is due on ${date(row.due)}; the chance of being late is ${percent(row.late)}.`;
  return (stalled(row) ? `It is unlikely to move without a push. If it does, it should ${finish}` : `It should ${finish}`) + deadline;
}

function reason([target, rank, fact, effect]) {
  if (!rank) return `Compared with the ${duration(effect * DAY)} left that is ${fact}.`;
  if (!target) return [`${fact}: `, html("b", {}, `${duration(Math.abs(effect) * DAY)} ${effect > 0 ? "longer" : "shorter"}`)];
  const subject = target === "next activity" ? "the likely next step" : `“${target.slice(2, -1)}”`;
  return `${fact}: makes ${subject} ${effect > 0 ? "more" : "less"} likely`;
}

function why(row) {
  const list = (items) => html("ul", {}, items.map((item) => html("li", {}, item)));
  if (!data.reasons[row.place]) return html("p", {}, onlyTop("reasons", data.reasons));
  const { facts, similar } = data.reasons[row.place], moving = facts.filter(([, rank]) => rank);
  return [
    moving.length ? list(moving.map(reason)) : html("p", {}, "Nothing sets it apart from other cases at this point."),
    html("small", {}, facts.filter(([, rank]) => !rank).map(reason), " These are patterns in the log, not proven causes."),
    similar.length > 0 && [
      html("h3", {}, "Finished cases that were like it"),
      list(similar.map(([name, end, days]) => `${name}: ${data.timed ? `${duration(days * DAY)} more, ` : ""}ending with ${end}`)),
    ],
  ];
}

const onlyTop = (what, held) =>
  `To stay small, this page holds ${what} only for the top ${number(held.length)} cases. “casecast explain” has any case.`;

function story(row, [step, past, times, path, levels, ...others]) {
  const name = (code) => data.activities[code];
  const instead = [0, 2].filter((n) => others[n + 1] >= 0.05).map((n) => `; or ${name(others[n])} (${percent(others[n + 1])})`);
  const waited = (n) => (n && times[n] > times[n - 1] ? `, after ${duration(times[n] - times[n - 1])}` : "");
  const chart = data.timed && [
    html("h3", {}, "Chance of having finished"), finishChart(row, levels),
    html("small", {}, "If the case goes on. The shaded band is the 80% range."),
  ];
  return html("div", { class: "halves" },
    html("div", {}, chart, html("h3", {}, "Why"), why(row)),
    html("div", {},
      html("h3", {}, step > past.length ? `So far: the last ${past.length} of ${number(step)} events` : "So far"),
      html("ol", { class: "steps" }, past.map((code, n) =>
        html("li", {}, name(code), data.timed && html("small", {}, exactDate(times[n]), waited(n))))),
      html("h3", {}, "Likely path ahead"),
      html("ol", { class: "steps ahead" }, path.map((code, n) =>
        html("li", {}, name(code), !n && name(code) === row.next && html("small", {}, `${percent(row.chance)} likely`, instead))))));
}

function showCase(row) {
  const details = data.details[row.place];
  const quiet = data.timed ? `, ${duration(-row.since)} ago` : "";
  $("#case").replaceChildren(html("div", {},
    html("h2", { id: "case-name" }, row.case),
    html("p", {}, standing(row), ` · Last activity: ${row.last}${quiet}`),
    data.timed && html("p", {}, outlook(row)),
    columns.filter((column) => column.extra && row[column.field] !== null).map((column) => html("p", {}, `${column.title}: ${cell(column, row)}`)),
    details ? story(row, details) : html("p", {}, `Likely next: ${row.next}. ${onlyTop("timelines", data.details)}`)));
  $("dialog").showModal();
}

// Wiring

for (const column of columns) {
  const header = html("th", { scope: "col", class: column.style ?? "" }, html("button", {}, column.title));
  header.onclick = () => sortBy(column, header);
  $("#worklist thead tr").append(header);
}
for (const [menu, names] of [
  ["#standing", new Set(cases.map((row) => data.standings[row.standing]))],
  ["#last", [...new Set(cases.map((row) => row.last))].sort()],
]) {
  for (const name of names) $(menu).append(html("option", { value: name }, name));
}
$("#search").oninput = $("#standing").onchange = $("#last").onchange = filter;
$("#earlier").onclick = () => turnTo(start - PAGE);
$("#later").onclick = () => turnTo(start + PAGE);
$("#download").onclick = download;
$("#close").onclick = () => $("dialog").close();
filter();
