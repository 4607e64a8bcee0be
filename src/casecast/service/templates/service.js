// What every page of the service does: it updates in place, and sends its forms to the API.

const POLL = 3; // seconds, unless the address has another `refresh`; 0 is never
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let updates = 0;

function say(words, failed = false) {
  $("#answer").textContent = words;
  $("#answer").className = failed ? "failed" : "";
}

// Runs a change of the page, and gives the focus back to the control that had it.
function keepingFocus(change) {
  const id = document.activeElement.id;
  change();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}

function replaced(part, fresh) {
  const open = new Set([...part.querySelectorAll("details")].flatMap((details, n) => (details.open ? [n] : [])));
  drawn.set(part.id, fresh.outerHTML);
  part.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((details, n) => (details.open = open.has(n)));
}

async function update() {
  const own = ++updates, headers = { Accept: "text/html", "Casecast-Has": document.body.dataset.version || "none" };
  let page = null;
  try {
    const answer = await fetch(location.pathname + location.search, { headers });
    if (answer.status < 500) page = new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    // The next poll tries again.
  }
  if (own !== updates) return;
  $("#offline").hidden = Boolean(page?.body.dataset.kind);
  if (!page?.body.dataset.kind) return;
  if (page.body.dataset.kind !== document.body.dataset.kind) return $("#reading") || location.reload();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    if (drawn.get(fresh.id) !== fresh.outerHTML) replaced(document.getElementById(fresh.id), fresh);
  }
  const rows = page.querySelector("#data");
  if (rows) keepingFocus(() => ($("#worklist") ? showWorklist : showCase)(JSON.parse(rows.textContent)));
  document.body.dataset.version = page.body.dataset.version;
}

async function poll(seconds) {
  while (seconds > 0) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (!document.hidden) await update();
  }
}

// The API's answer; or null, and the page says what went wrong. `button` cannot be pressed again meanwhile.
async function sent(button, method, path, options = {}) {
  say("");
  button.disabled = true;
  try {
    const answer = await fetch(path, { method, ...options }), content = await answer.json();
    if (answer.ok) return content;
    say(content.detail, true);
  } catch {
    say("The service did not answer. Try again.", true);
  } finally {
    button.disabled = false;
  }
  return null;
}

function fieldsOf(form) {
  const values = new FormData(form), fields = Object.fromEntries(values);
  for (const { dataset } of form.querySelectorAll("[data-list]")) fields[dataset.list] = values.getAll(dataset.list);
  return { headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) };
}

$("#answer").onclick = () => say("");
// The page may change between the two clicks of a double click, and put another button under the second.
addEventListener("click", (event) => event.detail > 1 && event.target.closest(".action") && event.preventDefault());
addEventListener("submit", async (event) => {
  const form = event.target, { send, ask, done, then } = form.dataset;
  if (!send) return;
  event.preventDefault();
  if (ask && !confirm(ask)) return;
  const [method, path] = send.split(" ");
  const answer = await sent(form.querySelector("button"), method, path, method === "PUT" ? fieldsOf(form) : {});
  if (answer && then) return location.assign(then);
  if (answer) say(answer.verdict ?? done);
  await update();
});

function showCase(fresh) {
  const [row] = readCases(fresh);
  const facts = data.extras.map(({ title, chance }, n) => [title, row[`extra${n}`], chance]).filter(([, value]) => value !== null);
  $("#case").replaceChildren(caseView(row, facts.map(([title, value, chance]) => [title, chance ? percent(value) : named(String(value))])));
}

if ($("main > #case")) showCase(JSON.parse($("#data").textContent));
poll(Number(new URLSearchParams(location.search).get("refresh") ?? POLL));
