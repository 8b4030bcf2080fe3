// The queue only grows at its end, and answered cards stay where they are until they are cleared,
// so no button ever moves under the pointer by itself.
import { changes, freshPage } from "./live.js";
import "./approval_keys.js";

const queue = document.getElementById("cards");
const clear = document.getElementById("clear");
const nothing = document.getElementById("nothing");
const asJson = { headers: { Accept: "application/json" } };
const open = () => [...queue.querySelectorAll(".card:not([data-final])")];
const DOUBLE_CLICK_MS = 600;

function say(card, words, isProblem = false) {
  const outcome = card.querySelector(".outcome");
  outcome.textContent = outcome.title = words;
  outcome.classList.toggle("problem", isProblem);
}

function lock(card, locked) {
  for (const control of card.querySelectorAll("button, select, [name=pin]")) control.disabled = locked;
  // A disabled field would drop the focus, and with it whatever is being typed.
  for (const comment of card.querySelectorAll("[name=comment]")) comment.readOnly = locked;
}

function show(card, { status, words, final, answerable }) {
  // Why an answer was refused stays up until something else happens.
  if (!card.dataset.refused) say(card, words);
  delete card.dataset.refused;
  Object.assign(card.dataset, { status, words });
  card.toggleAttribute("data-final", final);
  lock(card, !answerable);
  clear.hidden = !queue.querySelector(".card:not([data-status=pending])");
}

async function showOutcome(card) {
  const outcome = await (await fetch(`${card.dataset.approval}/outcome`, asJson)).json();
  const isNews = outcome.status !== card.dataset.status || outcome.words !== card.dataset.words;
  if (outcome.status && isNews && !("sending" in card.dataset) && !("final" in card.dataset)) show(card, outcome);
}

// A click that was aimed at what was there before must not land on a card that has just come or moved.
function settle(cards) {
  for (const card of cards) {
    card.classList.add("moving");
    setTimeout(() => card.classList.remove("moving"), DOUBLE_CLICK_MS);
  }
}

queue.addEventListener("submit", async (event) => {
  event.preventDefault();
  const card = event.target.closest(".card");
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  if (card.contains(document.activeElement)) card.focus({ preventScroll: true });
  lock(card, true);
  say(card, "Sending…");
  card.dataset.sending = "";
  try {
    const reply = await fetch(card.dataset.approval, { ...asJson, method: "POST", body });
    const answer = await reply.json();
    delete card.dataset.sending;
    if (reply.ok || reply.status === 409) delete card.dataset.words;
    if (reply.ok) {
      event.target.elements.comment.defaultValue = body.get("comment"); // it is no longer a draft
      return show(card, answer);
    }
    say(card, answer.detail, true);
    if (reply.status === 409) {
      card.dataset.refused = "yes";
      return await showOutcome(card);
    }
  } catch {
    delete card.dataset.sending;
    say(card, "Your answer may not have arrived. Try again.", true);
  }
  lock(card, false);
});

let updating = Promise.resolve();
if ("queue" in queue.dataset) changes.addEventListener("approvals", () => (updating = updating.then(update)));

async function update() {
  try {
    const page = await freshPage();
    const changed = open().filter((card) => {
      const fresh = page.getElementById(card.id)?.dataset;
      return fresh?.status !== card.dataset.status || fresh?.words !== card.dataset.words;
    });
    const added = [...page.querySelectorAll(".card")].filter((card) => !document.getElementById(card.id));
    settle(added);
    queue.append(...added);
    nothing.hidden = queue.children.length > 0;
    document.getElementById("more").replaceWith(page.getElementById("more"));
    await Promise.all(changed.map(showOutcome));
  } catch {
    setTimeout(() => changes.dispatchEvent(new Event("approvals")), 1000);
  }
}

// One of two approvals, a collection or a late expiry leaves the count of waiting requests as it was.
let hasMoved = false;
changes.addEventListener("log", () => (hasMoved = true));
setInterval(() => {
  if (!hasMoved || document.hidden) return;
  hasMoved = false;
  const watched = open().filter((card) => card.dataset.status !== "pending" || "several" in card.dataset);
  Promise.all(watched.map(showOutcome)).catch(() => (hasMoved = true));
}, 1500);

// An erased card is emptied where it stands, at the size that it had.
changes.addEventListener("erasure", async function forgetErased() {
  try {
    for (const card of queue.querySelectorAll(".card:not([data-erased])")) {
      const outcome = await (await fetch(`${card.dataset.approval}/outcome`, asJson)).json();
      if (!outcome.erased) continue;
      card.style.minHeight = `${card.offsetHeight}px`;
      for (const part of card.querySelectorAll(".request, .context, .places, .grant")) part.replaceChildren();
      card.querySelector(".request").textContent = "The content has been erased.";
      card.dataset.erased = "";
      show(card, outcome);
    }
  } catch {
    setTimeout(forgetErased, 1000);
  }
});

clear.addEventListener("click", () => {
  for (const card of queue.querySelectorAll(".card:not([data-status=pending])")) card.remove();
  settle(queue.children);
  clear.hidden = true;
  nothing.hidden = queue.children.length > 0;
});
