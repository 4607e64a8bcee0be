// Uploading an export. The file stays in the browser, and is sent for review at each choice until it is stored.

let file = null, reviews = 0;

function chosenOptions() {
  const entries = $("#reading") ? [...new FormData($("#reading"))] : [];
  return new URLSearchParams(entries.filter(([, value]) => value));
}

async function review(options) {
  const own = ++reviews;
  say("");
  $("#review").ariaBusy = true;
  if (!$("#reading")) $("#review").replaceChildren(html("p", { id: "reading" }, `Reading ${file.name}…`));
  try {
    const answer = await fetch(`review?${options}`, { method: "POST", body: file }), content = await answer.text();
    if (own !== reviews) return;
    $("#review").innerHTML = answer.ok ? content : ""; // the server has escaped the log's text
    if (!answer.ok) say(JSON.parse(content).detail, true);
  } catch {
    $("#review").replaceChildren();
    say("The file could not be sent. Is it over 256 MB, or has it changed since you chose it?", true);
  }
  $("#review").ariaBusy = false;
}

function choose(chosen) {
  file = chosen ?? null;
  reviews++;
  $("#review").replaceChildren();
  $("#file").value = ""; // so that the same file can be chosen again
  if (file) review(new URLSearchParams());
}

async function store(event) {
  event.preventDefault();
  if ($("#review").ariaBusy === "true") return;
  const options = chosenOptions(), button = $("#reading .main");
  options.set("name", file.name);
  const counts = await sent(button, "POST", `log?${options}`, { body: file });
  if (!counts) return;
  if (button.dataset.then) return location.assign(button.dataset.then);
  choose(null);
  say(`Stored. Events added: ${number(counts.stored)}; changed: ${number(counts.changed)}; no longer held: ${number(counts.removed)}.`);
  await update();
}

if ($("#upload")) {
  $("#file").onchange = () => choose($("#file").files[0]);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    $("#drop").classList.add("over");
  });
  addEventListener("dragleave", () => $("#drop").classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    $("#drop").classList.remove("over");
    choose(event.dataTransfer.files[0]);
  });
  $("#review").onchange = ({ target }) => target.name !== "confirmed" && review(chosenOptions());
  $("#review").onclick = ({ target }) => {
    if (!target.dataset.option) return;
    const options = chosenOptions();
    options.set(target.dataset.option, target.value);
    review(options);
  };
  $("#review").onsubmit = store;
  $("#review").onreset = () => choose(null);
}
