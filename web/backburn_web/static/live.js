// Keeps a page current: the count of waiting requests, the clocks, and regions marked data-live.

export const changes = new EventTarget();

export async function freshPage() {
  const reply = await fetch(location.href);
  if (!reply.ok || reply.redirected) throw new Error(reply.statusText);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

const title = document.title.replace(/^\(\d+\) /, "");
let last = null;
let stale = false;
let resting = false;
let paused = false;
let mayHoldErased = false;

// A new password ends this sign-in just before the reply brings the next, and that is no reason to leave.
let isChangingPassword = false;
document.querySelector("form[action='/account']")?.addEventListener("submit", () => (isChangingPassword = true));

new Worker("/static/pulse.js").onmessage = ({ data: { status, pulse } }) => {
  if (isChangingPassword) return;
  if (status === 401) location.assign(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
  document.getElementById("offline").hidden = Boolean(pulse);
  if (!pulse) return;
  document.title = pulse.pending ? `(${pulse.pending}) ${title}` : title;
  Object.assign(document.getElementById("waiting"), { textContent: pulse.pending, hidden: !pulse.pending });
  if (pulse.pending !== last?.pending || pulse.newest !== last?.newest) changes.dispatchEvent(new Event("approvals"));
  if (pulse.position !== last?.position) changes.dispatchEvent(new Event("log"));
  stale ||= pulse.position !== last?.position;
  if (pulse.erased !== (last ?? { erased: Number(document.body.dataset.erased) }).erased) {
    changes.dispatchEvent(new Event("erasure"));
    stale = mayHoldErased = true;
  }
  last = pulse;
  refreshRegions();
};

async function refreshRegions() {
  const regions = [...document.querySelectorAll("[data-live]")];
  // Rows and buttons are not changed under the pointer, and nothing is replaced under a selection.
  const inUse = document.querySelector("[data-live=steady] tbody:hover, [data-live] button:hover") || !getSelection().isCollapsed;
  const notice = document.getElementById("paused");
  notice.hidden = !(regions.length && stale && (inUse || paused));
  if (!stale || resting || !regions.length || ((document.hidden || inUse) && !mayHoldErased)) return;
  const isAfterErasure = mayHoldErased;
  [stale, resting, mayHoldErased] = [false, true, false];
  try {
    const page = await freshPage();
    paused = false;
    for (const region of regions) {
      const fresh = page.getElementById(region.id);
      // Erased content goes even from under a reader.
      if (fresh && region.dataset.erased !== fresh.dataset.erased) region.replaceWith(fresh);
      else if (inUse) stale = true;
      else replace(region, fresh);
    }
  } catch {
    stale = true;
    mayHoldErased ||= isAfterErasure;
  }
  setTimeout(() => (resting = false), 700);
}

function replace(region, fresh) {
  if (!fresh || region.served === fresh.innerHTML) return;
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  const opened = [...region.querySelectorAll("li[id] > details[open]")];
  // A step that someone is reading must not slide out of a busy session's window.
  if (opened.some((step) => !fresh.querySelector(`#${step.parentElement.id}`))) return void (paused = stale = true);
  region.served = fresh.innerHTML;
  for (const twin of fresh.querySelectorAll("details[open]")) twin.open = false;
  for (const step of opened) {
    const twin = fresh.querySelector(`#${step.parentElement.id} > details`);
    step.firstElementChild.replaceWith(twin.firstElementChild);
    // A fold may have grown. What it has loaded stays, until it is next opened.
    if (step.dataset.step !== twin.dataset.step) {
      step.dataset.step = twin.dataset.step;
      delete step.dataset.loaded;
    }
    twin.replaceWith(step);
  }
  region.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// Times count from the server's clock, which is the one that expires a request.
const skew = Date.parse(document.body.dataset.now) - Date.now();

function length(milliseconds) {
  const seconds = Math.max(milliseconds / 1000, 0);
  const [name, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size * 2) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${name}`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-ago], time[data-left]")) {
    const ahead = Date.parse(time.dateTime) - Date.now() - skew;
    const words = "left" in time.dataset ? `${length(ahead)} left` : `${length(-ahead)} ago`;
    if (time.textContent !== words) time.textContent = words;
  }
}, 1000);
