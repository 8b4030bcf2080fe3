// Shortcuts on the queue. Text must never run as shortcuts, wherever the focus has ended up, so
// they are off from the first sign of typing until Escape or a click.

const queue = document.getElementById("cards");
const hint = document.getElementById("typing");
// An answer waits this long, in case its letter is the start of a word.
const WORD_MS = 400;

let isTyping = false;
let hasStrayText = false;
let answer = null;

function setTyping(typing) {
  isTyping = typing;
  hasStrayText = false;
  hint.hidden = true;
}

function answerSoon(card, decision) {
  const button = card?.querySelector(`[value=${decision}]`);
  if (button) answer = { button, timer: setTimeout(sendAnswer, WORD_MS) };
}

function takeAnswer() {
  const taken = answer;
  clearTimeout(answer?.timer);
  answer = null;
  return taken;
}

function sendAnswer() {
  takeAnswer()?.button.click();
}

function strayText(event) {
  isTyping = hasStrayText = true;
  hint.hidden = false;
  event.preventDefault();
}

const isComment = (element) => element.matches("[name=comment]");
document.addEventListener("focusin", ({ target }) => isComment(target) && setTyping(true));
document.addEventListener("click", ({ target, detail }) => detail && setTyping(isComment(target)));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const card = target.closest(".card");
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    takeAnswer();
    setTyping(false);
    return card?.focus();
  }
  if (key === "Tab") hasStrayText = false;
  if (isComment(target) && !target.readOnly) return;
  if (key === " " || key === "Enter") {
    // Either would press a button that has the focus. A space after a letter shows that it was a word.
    if (hasStrayText || (key === " " && takeAnswer())) strayText(event);
    return;
  }
  if (key?.length !== 1 || event.repeat || target.matches("select, [name=pin]")) return;
  const isMove = key === "j" || key === "k";
  if (isTyping || !"jkadc".includes(key) || (answer && !isMove)) {
    takeAnswer();
    return strayText(event);
  }
  event.preventDefault();
  sendAnswer();
  const cards = [...queue.children];
  if (key === "j") (cards[cards.indexOf(card) + 1] ?? card)?.focus();
  if (key === "k") cards[Math.max(cards.indexOf(card) - 1, 0)]?.focus();
  if (key === "a") answerSoon(card, "approve");
  if (key === "d") answerSoon(card, "deny");
  if (key === "c") {
    setTyping(true);
    card?.querySelector("[name=comment]")?.focus();
  }
});
