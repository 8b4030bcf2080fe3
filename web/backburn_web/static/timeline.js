// Loads a step's detail when it is first opened.
document.addEventListener("toggle", async ({ target: step }) => {
  if (!step.open || !step.dataset.step || "loaded" in step.dataset) return;
  const reply = await fetch(`${step.dataset.step}/detail`).catch(() => null);
  if (!reply?.ok || reply.redirected) return; // the placeholder links to the step's own page
  step.querySelector(".step").innerHTML = await reply.text();
  step.dataset.loaded = "";
}, true);
