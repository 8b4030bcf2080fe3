// Runs a backtest of what is in the editor, and lists the changes as they stream in.
const MOST_LISTED = 1000;
const WORDS = { allow: "Allowed", ask: "Held", deny: "Denied" };
const [editor, button, replay, problem] = ["editor", "backtest", "replay", "problem"].map((id) => document.getElementById(id));
const [bar, status, list] = replay.children;

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function show(report) {
  Object.assign(bar, { max: report.events || 1, value: report.events ? report.done : 1 });
  status.textContent = report.summary + (report.changes > MOST_LISTED ? ` The first ${MOST_LISTED} are listed; the command lists them all.` : "");
  for (const change of report.changed.slice(0, MOST_LISTED - list.children.length)) {
    const link = Object.assign(element("a", "", `${change.agent} · ${change.tool || change.kind}`), { href: change.timeline, target: "_blank" });
    const item = element("li", "", "");
    if (change.was !== change.now) item.append(element("span", `badge ${change.was}`, WORDS[change.was]), " → ");
    item.append(element("span", `badge ${change.now}`, WORDS[change.now]), " ", link, " ");
    if (change.subject) item.append(element("code", "subject", change.subject), " ");
    if (change.rewrite) item.append(element("span", "badge", "Rewrite"), " ");
    if (change.shadow.length) item.append(element("span", "badge", "Shadow"), " ");
    if (change.hypothetical) item.append(element("span", "badge", "Hypothetical"), " ");
    item.append(element("span", "quiet", change.explanation));
    list.append(item);
  }
}

async function run(signal) {
  const body = new URLSearchParams(new FormData(editor));
  const reply = await fetch("/policies/backtest", { method: "POST", body, signal, headers: { Accept: "application/json" } });
  if (!reply.ok) throw new Error((await reply.json()).detail.replace(/^policies:/gm, "Line "));
  replay.hidden = false;
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    lines.map((line) => JSON.parse(line)).forEach(show);
  }
}

// A result is about one text, so an edit ends the backtest and takes it away.
let running = new AbortController();
editor.elements.source.addEventListener("input", () => {
  running.abort();
  replay.hidden = true;
});

button?.addEventListener("click", async () => {
  running = new AbortController();
  [button.disabled, problem.hidden, replay.hidden] = [true, true, true];
  list.replaceChildren();
  try {
    await run(running.signal);
  } catch (error) {
    if (!running.signal.aborted) Object.assign(problem, { hidden: false, textContent: `The backtest did not finish. ${error.message}` });
  }
  button.disabled = false;
});

if ("suggested" in editor.dataset) button.click();
