// Keeps the editor's draft together with the version that it began from, and shows what it would change.
// The form has autocomplete off, because a browser would restore the text alone, over a newer version.
const PAUSE_MS = 600;
const [editor, effect, discard] = ["editor", "effect", "discard"].map((id) => document.getElementById(id));
const { source, based_on: basedOn } = editor.elements;
const key = `policy draft of ${editor.dataset.person}`;
const isServersDraft = "draft" in editor.dataset;
let isSuggested = "suggested" in editor.dataset;
let timer;
let isAsking = false;

function save() {
  const isActiveText = !isServersDraft && source.value === source.defaultValue;
  if (isActiveText) {
    basedOn.value = editor.dataset.active;
    sessionStorage.removeItem(key);
  } else {
    sessionStorage.setItem(key, JSON.stringify({ source: source.value, basedOn: basedOn.value }));
  }
  discard.hidden = isActiveText;
  return !isActiveText;
}

async function preview() {
  if (isAsking) return;
  isAsking = true;
  const asked = source.value;
  try {
    const body = new URLSearchParams(new FormData(editor));
    const reply = await fetch("/policies/preview", { method: "POST", body, headers: { Accept: "application/json" } });
    const html = reply.ok ? await reply.text() : "";
    if (asked === source.value) {
      effect.innerHTML = html;
      effect.hidden = !html;
    }
  } catch {
    effect.hidden = true; // Activate and Backtest report what is wrong
  }
  isAsking = false;
  if (asked !== source.value) edited();
}

function edited() {
  isSuggested = false;
  clearTimeout(timer);
  effect.hidden = true;
  if (save()) timer = setTimeout(preview, PAUSE_MS);
}

const saved = JSON.parse(sessionStorage.getItem(key));
if (saved && !isServersDraft) [source.value, basedOn.value] = [saved.source, saved.basedOn];
// Looking at a suggestion must not cost someone the draft that they were writing.
if (isSuggested) discard.hidden = false;
else if (save() && !isServersDraft) preview();
source.addEventListener("input", edited);
discard.addEventListener("click", () => {
  if (!isSuggested) sessionStorage.removeItem(key);
  location.assign("/policies");
});
