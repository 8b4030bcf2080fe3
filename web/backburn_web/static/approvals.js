// The queue only grows at its end, and answered cards stay where they are until they are cleared,
// so no button ever moves under the pointer.
import { changes, freshPage } from "./live.js";

const queue = document.getElementById("cards");
const clear = document.getElementById("clear");
const nothing = document.getElementById("nothing");
const asJson = { headers: { Accept: "application/json" } };
const waiting = () => [...queue.querySelectorAll("[data-status=pending]")];

function say(card, words, isProblem = false) {
  const outcome = card.querySelector(".outcome");
  outcome.textContent = words;
  outcome.classList.toggle("problem", isProblem);
}

function lock(card, locked) {
  for (const control of card.querySelectorAll("button, select, input[name]")) control.disabled = locked;
}

function show(card, { status, words }) {
  card.dataset.status = status;
  if (!card.dataset.refused) say(card, words);
  lock(card, true);
  clear.hidden = !queue.querySelector(".card:not([data-status=pending])");
}

async function showOutcome(card) {
  const outcome = await (await fetch(`${card.dataset.approval}/outcome`, asJson)).json();
  if (outcome.status && outcome.status !== "pending") show(card, outcome);
}

queue.addEventListener("submit", async (event) => {
  event.preventDefault();
  const card = event.target.closest(".card");
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  card.focus({ preventScroll: true });
  lock(card, true);
  say(card, "Sending…");
  try {
    const reply = await fetch(card.dataset.approval, { ...asJson, method: "POST", body });
    const answer = await reply.json();
    if (reply.ok) return show(card, answer);
    say(card, answer.detail, true);
    if (reply.status === 409) {
      card.dataset.refused = "yes";
      return await showOutcome(card);
    }
  } catch {
    say(card, "Your answer may not have arrived. Try again.", true);
  }
  lock(card, false);
});

let updating = Promise.resolve();
if ("queue" in queue.dataset) changes.addEventListener("approvals", () => (updating = updating.then(update)));

async function update() {
  try {
    const page = await freshPage();
    const gone = waiting().filter((card) => page.getElementById(card.id)?.dataset.status !== "pending");
    const added = [...page.querySelectorAll(".card")].filter((card) => !document.getElementById(card.id));
    queue.append(...added);
    nothing.hidden = queue.children.length > 0;
    document.getElementById("more").replaceWith(page.getElementById("more"));
    await Promise.all(gone.map(showOutcome));
  } catch {
    setTimeout(() => changes.dispatchEvent(new Event("approvals")), 1000);
  }
}

clear.addEventListener("click", () => {
  for (const card of queue.querySelectorAll(".card:not([data-status=pending])")) card.remove();
  clear.hidden = true;
  nothing.hidden = queue.children.length > 0;
});

document.addEventListener("keydown", (event) => {
  const card = event.target.closest(".card");
  if (event.key === "Escape") return card?.focus();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, select")) return;
  const cards = [...queue.children];
  const act = {
    j: () => (cards[cards.indexOf(card) + 1] ?? card)?.focus(),
    k: () => cards[Math.max(cards.indexOf(card) - 1, 0)]?.focus(),
    a: () => card?.querySelector("[value=approve]")?.click(),
    d: () => card?.querySelector("[value=deny]")?.click(),
    c: () => card?.querySelector("[name=comment]")?.focus(),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
