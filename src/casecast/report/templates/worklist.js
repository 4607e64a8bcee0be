// The table. Its search, menus, sort, page and open case are the `view`, which the address holds after its #.

const PAGE = 15, MAX_ENTRIES = 1000, BANDS = 4; // rows on a page; the most entries of a menu; ranges of a column of amounts
const CROWDED = 10; // a table with more columns is set smaller
const compare = new Intl.Collator("en", { numeric: true }).compare;
let cases, columns, menus, matching, view = new URLSearchParams(), printing = false;

// A column has the `field` that it sorts by, and a `cell`. Phones leave out the minor ones. `key` names it in the address.
function tableColumns() {
  const finish = (row) => (stalled(row) ? null : row.finish);
  return [
    { field: "case", title: "Case", cell: (row) => html("button", { "aria-haspopup": "dialog" }, named(row.case)) },
    { field: "standing", key: "status", title: "Status", menu: true, cell: standing, rank: (name) => data.standings.indexOf(name) },
    { field: "change", title: "Change", menu: true, style: "minor" },
    { field: "late", title: "Chance late", style: "number", cell: (row) => percent(row.late) },
    { field: "last", title: "Last activity", menu: true, style: "minor" },
    { field: "since", key: "quiet", title: "Quiet for", style: "number minor", rank: (at) => -at, cell: (row) => duration(-row.since) },
    { field: "next", title: "Likely next", style: data.timed ? "minor" : "", cell: (row) => [named(row.next), ` (${percent(row.chance)})`] },
    { field: "due", title: "Due", style: "date", cell: (row) => date(row.due) },
    { field: "left", title: "Clock left", style: "number minor", cell: (row) => `${number(row.left)} h${row.paused ? ", paused" : ""}` },
    { field: "reach", title: "Gets there", style: "number minor", cell: (row) => percent(row.reach) },
    { field: "finish", title: "Expected finish", style: data.fields.includes("due") ? "date minor" : "date", value: finish, cell: (row) => date(row.finish) },
    ...data.extras.map(({ title, chance }, n) => ({
      field: `extra${n}`, key: `.${title}`, title, extra: true, menu: !chance, style: chance ? "number minor" : "minor",
      cell: chance ? (row) => percent(row[`extra${n}`]) : undefined,
    })),
  ].filter(({ field }) => data.fields.includes(field))
    .map((column) => ({ key: column.field, style: "", value: (row) => row[column.field], ...column }));
}
const cell = (column, row) => (column.value(row) === null ? "–" : column.cell?.(row) ?? named(String(column.value(row))));

function ascending(column, a, b) {
  if (column.rank) return column.rank(a) - column.rank(b);
  return typeof a === "string" ? compare(a, b) : a - b;
}

// A column's menu: its `entries` in order, and the `entry` that a row falls under. Amounts are offered in ranges.
function menuOf(column) {
  const values = cases.map(column.value).filter((value) => value !== null), distinct = new Set(values);
  let label = String;
  if (distinct.size > PAGE && values.some((value) => typeof value === "number" && !Number.isInteger(value))) {
    values.sort((a, b) => a - b);
    const edges = Array.from({ length: BANDS - 1 }, (_, n) => +values[Math.floor((n + 1) * values.length / BANDS)].toPrecision(2));
    label = (value) => {
      const [low, high] = [edges.findLast((edge) => edge <= value), edges.find((edge) => edge > value)];
      return high === undefined ? `${low} or more` : low === undefined ? `under ${high}` : `${low} to under ${high}`;
    };
  }
  const entries = new Set([...distinct].sort((a, b) => ascending(column, a, b)).map(label));
  if (values.length < cases.length) entries.add("(none)");
  const entry = (row) => (column.value(row) === null ? "(none)" : label(column.value(row)));
  return { ...column, entries: [...entries].slice(0, MAX_ENTRIES), entry };
}

// A text that is some cell's whole value finds only such cells. Beside case names, "Team 1" never finds "Team 10".
function searched(rows, text) {
  const sought = text.trim().toLowerCase();
  if (!sought) return rows;
  const fields = columns.filter(({ extra, menu, field }) => (extra ? menu : ["case", "last", "next"].includes(field)));
  const any = (test) => (row) => fields.some(({ field }) => test(String(row[field] ?? "").toLowerCase(), field));
  const whole = any((value) => value === sought);
  const part = any((value, field) => value.includes(sought) &&
    (field === "case" || !/\d$/.test(sought) || value.split(sought).slice(1).some((rest) => !/^\d/.test(rest))));
  return rows.filter(cases.some(whole) ? whole : part);
}

function sorted(rows) {
  const column = columns.find(({ key }) => key === view.get("sort"));
  if (!column) return rows;
  const sign = view.get("order") === "descending" ? -1 : 1;
  const known = rows.filter((row) => column.value(row) !== null);
  known.sort((a, b) => sign * ascending(column, column.value(a), column.value(b)));
  return known.concat(rows.filter((row) => column.value(row) === null));
}

const lastPage = () => Math.max(Math.ceil(matching.length / PAGE), 1);
const pageNumber = () => Math.min(Math.max(parseInt(view.get("page")) || 1, 1), lastPage());

function drawControls() {
  const search = view.get("search") ?? "", chosen = menus.filter(({ key }) => view.has(key));
  if ($("#search").value !== search) $("#search").value = search;
  for (const { key, select } of menus) {
    const value = view.get(key) ?? "";
    // A link may name a value that no case has any more.
    if (![...select.options].some((option) => option.value === value)) select.append(html("option", { value }, value));
    select.value = value;
  }
  for (const { key, header } of columns) {
    header.ariaSort = key !== view.get("sort") ? null : view.get("order") === "descending" ? "descending" : "ascending";
  }
  const parts = chosen.map(({ key, title }) => [named(title), " is ", named(view.get(key))]);
  if (search.trim()) parts.push(["the search finds “", named(search.trim()), "”"]);
  $("#filter").replaceChildren(html("span", {}, parts.map((part, n) => [n ? " and " : "Only the cases where ", part]), parts.length > 0 && "."));
  $("#clear").hidden = !parts.length;
}

function drawRows() {
  const start = printing ? 0 : PAGE * (pageNumber() - 1), rows = printing ? matching : matching.slice(start, start + PAGE);
  const focused = document.activeElement.closest("#worklist tbody th")?.textContent, body = html("tbody", {});
  for (const row of rows) {
    const line = html("tr", {}, columns.map((column, n) =>
      n ? html("td", { class: column.style }, cell(column, row)) : html("th", { scope: "row" }, cell(column, row))));
    line.onclick = () => go({ case: row.case });
    body.append(line);
  }
  $("#worklist tbody").replaceWith(body);
  focusOn(focused);
  const among = matching.length < cases.length ? ` that match, out of ${number(cases.length)}` : "";
  const cut = cases.length < data.total
    ? ` This page holds only the top ${number(cases.length)} of ${number(data.total)} cases; --out FILE writes them all.` : "";
  const shown = `Showing ${number(start + 1)}–${number(start + rows.length)} of ${number(matching.length)}${among}.`;
  $("#shown").textContent = (rows.length ? shown + (printing ? "" : " Choose a case to see why.") : "No case matches.") + cut;
  $("#earlier").ariaDisabled = pageNumber() === 1;
  $("#later").ariaDisabled = pageNumber() === lastPage();
}

function focusOn(name) {
  [...document.querySelectorAll("#worklist tbody button")].find((button) => button.textContent === name)?.focus();
}

function drawCase() {
  const name = view.get("case"), row = cases.find((row) => row.case === name), dialog = $("dialog");
  if (name === null) {
    if (!dialog.open) return;
    dialog.close();
    return focusOn($("#case-name").textContent);
  }
  const facts = row && columns.filter(({ extra, field }) => (extra || field === "change") && row[field] !== null);
  $("#case").replaceChildren(row ? caseView(row, facts.map((column) => [column.title, cell(column, row)])) : html("div", {},
    html("h2", { id: "case-name" }, named(name)), html("p", {}, "This case is not on the worklist. It may have finished.")));
  if (!dialog.open) dialog.showModal();
}

function draw() {
  const chosen = menus.filter(({ key }) => view.has(key));
  const rows = cases.filter((row) => chosen.every(({ key, entry }) => entry(row) === view.get(key)));
  matching = sorted(searched(rows, view.get("search") ?? ""));
  drawControls();
  drawRows();
  drawCase();
}

// Changes the view; an empty value drops its key. Back undoes the change, unless it `amends` the one before.
function go(changes, amends = false) {
  for (const [key, value] of Object.entries(changes)) value ? view.set(key, value) : view.delete(key);
  const { casePage } = $("#worklist").dataset, name = view.get("case");
  if (casePage && name) {
    view.delete("case");
    return location.assign(casePage + encodeURIComponent(name));
  }
  try {
    history[amends ? "replaceState" : "pushState"](null, "", `#${view}`);
  } catch {
    // A notebook's frame has no address of its own.
  }
  draw();
}

function download() {
  const finish = (seconds, row) => (stalled(row) ? null : isoDate(seconds));
  const fields = [
    ["case", "case"], ["standing", "status"], ["change", "change"], ["late", "p_late"], ["last", "activity"],
    ["since", "timestamp", isoDate], ["next", "next_activity"], ["chance", "next_probability"], ["due", "due_at", isoDate],
    ["left", "clock_left_hours"], ["paused", "paused"], ["reach", "p_reach"],
    ["finish", "finish_at", finish], ["low", "finish_at_low", finish], ["high", "finish_at_high", finish],
    ...data.extras.map(({ title }, n) => [`extra${n}`, title]),
  ].filter(([field]) => data.fields.includes(field));
  // A spreadsheet would run text that begins like a formula.
  const quoted = (value) =>
    typeof value === "string" ? `"${value.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"` : value ?? "";
  const lines = [
    fields.map(([, title]) => title),
    ...matching.map((row) => fields.map(([field, , words]) => (words && row[field] !== null ? words(row[field], row) : row[field]))),
  ];
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.map(quoted).join(",")}\r\n`)], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "worklist.csv" }).click();
}

function showWorklist(fresh) {
  cases = readCases(fresh);
  columns = tableColumns();
  for (const column of columns) {
    const first = column.style.includes("number") ? "descending" : "ascending";
    column.header = html("th", { scope: "col", class: column.style }, html("button", {}, named(column.title)));
    column.header.onclick = () =>
      go({ sort: column.key, order: { ascending: "descending", descending: "ascending" }[column.header.ariaSort] ?? first, page: "" });
  }
  menus = columns.filter(({ menu }) => menu).map(menuOf);
  for (const menu of menus) {
    menu.select = html("select", { id: menu.field, "aria-label": menu.title },
      html("option", { value: "" }, `${menu.title}: any`), menu.entries.map((value) => html("option", { value }, value)));
    menu.select.onchange = () => go({ [menu.key]: menu.select.value, page: "" });
  }
  $("#worklist thead tr").replaceChildren(...columns.map(({ header }) => header));
  $("#worklist table").classList.toggle("crowded", columns.length > CROWDED);
  $("#worklist table").style.setProperty("--columns", columns.length);
  $("#menus").replaceChildren(...menus.map(({ select }) => select));
  draw();
}

const addressedView = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

$("#search").oninput = () => go({ search: $("#search").value, page: "" }, view.has("search"));
$("#clear").onclick = () => go(Object.fromEntries(["search", "page", ...menus.map(({ key }) => key)].map((key) => [key, ""])));
$("#earlier").onclick = () => pageNumber() > 1 && go({ page: pageNumber() - 1 });
$("#later").onclick = () => pageNumber() < lastPage() && go({ page: pageNumber() + 1 });
$("#download").onclick = download;
$("#close").onclick = () => go({ case: "" });
$("dialog").oncancel = (event) => {
  event.preventDefault();
  go({ case: "" });
};
// A link within the page goes to a section and keeps the view, or is itself a view of the worklist.
addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const isView = target.includes("=");
  if (isView) {
    view = new URLSearchParams(target);
    go({});
  }
  if (!(isView && view.has("case"))) document.getElementById(isView ? "worklist" : target)?.scrollIntoView();
});
addEventListener("hashchange", () => {
  view = addressedView();
  draw();
});
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    printing = moment === "beforeprint" && !view.has("case");
    drawRows();
  });
}
view = addressedView();
showWorklist(JSON.parse($("#data").textContent));
