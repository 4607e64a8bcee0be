"use strict";
// Elements, numbers and dates. The log's text enters the page only as text nodes.

const DAY = 86400; // seconds
const $ = (selector) => document.querySelector(selector);
let data, date, exactDate, isoDate; // what `worklist_json` wrote, and the forms of its times

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
// Text from the log. Set apart, one that runs from right to left cannot move the numbers beside it.
const named = (text) => html("bdi", {}, text);

const number = (value) => value.toLocaleString("en");
const percent = (chance) => (chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`);

function duration(seconds) {
  const [unit, size] = [["day", DAY], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  const amount = +(seconds / size).toFixed(seconds < 10 * size ? 1 : 0);
  return `${number(amount)} ${unit}${amount === 1 ? "" : "s"}`;
}

// Times of day are shown where the typical case is less than two days from its finish, or a clock counts hours.
function chooseDateForms(typical) {
  const clock = (locale, parts) => {
    const format = new Intl.DateTimeFormat(locale, { timeZone: data.zone, ...parts });
    return (seconds) => format.format(1000 * (data.asOf + seconds));
  };
  const DATE = { day: "numeric", month: "short" }, TIME = { hour: "2-digit", minute: "2-digit" }, YEAR = { year: "numeric" };
  const brief = typical < 2 * DAY || data.fields.includes("left") ? { ...DATE, ...TIME, ...(typical < 600 && { second: "2-digit" }) } : DATE;
  const short = clock("en-GB", brief), long = clock("en-GB", { ...brief, ...YEAR }), yearOf = clock("en-GB", YEAR);
  date = (seconds) => (brief.hour && yearOf(seconds) === yearOf(0) ? short : long)(seconds);
  exactDate = clock("en-GB", { ...DATE, ...TIME, ...YEAR });
  isoDate = clock("sv-SE", { dateStyle: "short", timeStyle: "medium" });
}

const standing = (row) => html("span", { class: "standing", "data-standing": row.standing }, row.standing);
const stalled = (row) => row.standing === "Stalled";

// Takes up what `worklist_json` wrote, and gives its rows.
function readCases(fresh) {
  data = fresh;
  const cases = data.rows.map((values, place) => {
    const row = { place };
    data.fields.forEach((field, n) => (row[field] = values[n]));
    return Object.assign(row, { last: data.activities[row.last], next: data.activities[row.next], standing: data.standings[row.standing] });
  });
  chooseDateForms(cases.map((row) => row.finish).sort((a, b) => a - b)[cases.length >> 1]);
  return cases;
}
