// The view of one case.

const LOW = 2, HIGH = 22; // the places of 10% and 90% among a case's levels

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
    : ` It is due on ${date(row.due)}${row.paused ? " if its paused clock resumes now" : ""}; the chance of being late is ${percent(row.late)}.`;
  const left = row.left > 0 ? ` Its clock has ${number(row.left)} h left.` : "";
  const reach = row.reach < 0.99 ? ` The chance that it gets to the milestone is ${percent(row.reach)}; the dates assume that it does.` : "";
  return (stalled(row) ? `It is unlikely to move without a push. If it does, it should ${finish}` : `It should ${finish}`) + reach + deadline + left;
}

function sum([title, lines]) {
  return html("table", { class: "sum" }, html("caption", {}, title),
    html("tbody", {}, lines.map(([fact, amount]) => html("tr", {}, html("td", {}, fact), html("td", { class: "number" }, amount)))));
}

function why(row) {
  const list = (items) => html("ul", {}, items.map((item) => html("li", {}, item)));
  if (!data.reasons[row.place]) return html("p", {}, onlyTop("reasons", data.reasons));
  const { waits, sums, similar } = data.reasons[row.place];
  return [
    waits && html("p", {}, waits),
    sums.map(sum),
    html("small", {}, "These are patterns in the log, not proven causes."),
    similar.length > 0 && [
      html("h3", {}, "Finished cases that were like it"),
      list(similar.map(([name, end, days]) =>
        [named(name), ": ", data.timed && `${duration(days * DAY)} more, `, "ending with ", named(end)])),
    ],
  ];
}

const onlyTop = (what, held) =>
  `To stay small, this page holds ${what} only for the top ${number(held.length)} cases. “casecast explain” has any case.`;

function story(row, [step, past, times, path, dates, levels, ...others]) {
  const name = (code) => named(data.activities[code]);
  const instead = [0, 2].filter((n) => others[n + 1] >= 0.05)
    .map((n) => ["; or ", name(others[n]), ` (${percent(others[n + 1])})`]);
  const waited = (n) => (n && times[n] > times[n - 1] ? `, after ${duration(times[n] - times[n - 1])}` : "");
  const chart = data.timed && [
    html("h3", {}, "Chance of having finished"), finishChart(row, levels),
    html("small", {}, `If the case ${"reach" in row ? "gets to the milestone" : "goes on"}. The shaded band is the 80% range.`),
  ];
  return html("div", { class: "halves" },
    html("div", {}, chart, html("h3", {}, "Why"), why(row)),
    html("div", {},
      html("h3", {}, step > past.length ? `So far: the last ${past.length} of ${number(step)} events` : "So far"),
      html("ol", { class: "steps" }, past.map((code, n) =>
        html("li", {}, name(code), data.timed && html("small", {}, exactDate(times[n]), waited(n))))),
      html("h3", {}, "Likely path ahead"),
      html("ol", { class: "steps ahead" }, path.map((code, n) =>
        html("li", {}, name(code), dates && !stalled(row) && html("small", {}, `around ${date(dates[n])}`),
          !n && html("small", {}, `${percent(row.chance)} likely`, instead))))));
}

// `facts` are the row's other columns, as pairs of a title and a cell.
function caseView(row, facts) {
  const details = data.details[row.place];
  return html("div", {},
    html("h2", { id: "case-name" }, named(row.case)),
    html("p", {}, standing(row), " · Last activity: ", named(row.last), data.timed && `, ${duration(-row.since)} ago`),
    data.timed && html("p", {}, outlook(row)),
    facts.map(([title, cell]) => html("p", {}, named(title), ": ", cell)),
    details ? story(row, details) : html("p", {}, "Likely next: ", named(row.next), `. ${onlyTop("timelines", data.details)}`));
}
