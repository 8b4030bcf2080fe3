// Shortcuts on the queue. Text must never run as shortcuts, wherever the focus has ended up. So they
// are off from the first sign of typing until Escape, and an answer waits to see if more keys follow.

const [queue, hint, countdown] = ["cards", "typing", "answering"].map((id) => document.getElementById(id));
// Keys that come closer together than this are taken for text.
const PAUSE_MS = 1200;
const DOING = { approve: "Approving", remember: "Approving and remembering", deny: "Denying", grant: "Granting" };

let isOff = false;
let hasStrayText = false;
let typedAt = -Infinity;
let answer = null;

const isComment = (element) => element.matches("[name=comment]");
const isAnswerButton = (element) => element.matches("[name=decision]");
const drafts = () =>
  [...queue.querySelectorAll("[name=comment]")].filter((box) => !box.readOnly && box.value !== box.defaultValue);

function turnOn() {
  isOff = hasStrayText = false;
  typedAt = -Infinity;
  hint.hidden = true;
}

function turnOff() {
  isOff = true;
  hint.hidden = false;
}

function strayText(event) {
  turnOff();
  hasStrayText = true;
  typedAt = event.timeStamp;
  event.preventDefault();
}

function answerSoon(button) {
  answer = { button, timer: setTimeout(() => takeAnswer().click(), PAUSE_MS) };
  button.classList.add("chosen");
  countdown.textContent = `${DOING[button.value]}… any key cancels`;
  countdown.hidden = false;
  hint.hidden = true;
}

function takeAnswer() {
  const { button, timer } = answer;
  clearTimeout(timer);
  button.classList.remove("chosen");
  countdown.hidden = true;
  answer = null;
  return button;
}

function escape(card) {
  if (answer) takeAnswer();
  else for (const box of drafts()) box.value = box.defaultValue;
  turnOn();
  card?.focus();
}

// A space or Enter would press the button that has the focus.
function press(event, isInRun) {
  if (hasStrayText || (isInRun && event.key === " ")) return strayText(event);
  if (isInRun || event.repeat) {
    event.preventDefault();
    turnOff();
  } else if (isAnswerButton(event.target)) {
    event.preventDefault();
    answerSoon(event.target);
  }
}

function shortcut(event, card) {
  const { key } = event;
  const cards = [...queue.children];
  const decision = { a: "approve", d: "deny" }[key];
  const button = decision && card?.querySelector(`[value=${decision}]:enabled`);
  if (key === "j") (cards[cards.indexOf(card) + 1] ?? card)?.focus();
  else if (key === "k") cards[Math.max(cards.indexOf(card) - 1, 0)]?.focus();
  else if (key === "c" && card?.querySelector("[name=comment]")) card.querySelector("[name=comment]").focus();
  else if (button && !event.repeat) answerSoon(button);
  else return strayText(event);
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const card = target.closest(".card");
  if (key === "Escape" && !event.isComposing) return escape(card);
  if (answer) {
    takeAnswer();
    return strayText(event);
  }
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  const isInRun = event.timeStamp - typedAt < PAUSE_MS;
  if (key === "Tab") {
    hasStrayText = false;
    if (isInRun) typedAt = event.timeStamp;
  }
  if ((isComment(target) && !target.readOnly) || target.matches("select, [name=pin]")) return;
  if (key === " " || key === "Enter") return press(event, isInRun);
  if (key?.length !== 1) return;
  if (isOff || drafts().length) return strayText(event);
  shortcut(event, card);
});

// Some browsers press a button when the space bar comes up, whatever became of its way down.
document.addEventListener("keyup", (event) => event.key === " " && isAnswerButton(event.target) && event.preventDefault());
document.addEventListener("input", (event) => isComment(event.target) && (typedAt = event.timeStamp));
document.addEventListener("focusin", ({ target }) => {
  if (!isComment(target)) return;
  isOff = hint.hidden = true;
  hasStrayText = false;
});
document.addEventListener("pointerdown", () => {
  if (!answer) return;
  takeAnswer();
  turnOff();
});
queue.addEventListener("submit", () => {
  if (answer) takeAnswer();
  turnOn();
});
