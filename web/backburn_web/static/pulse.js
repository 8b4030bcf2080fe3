// A worker, because a hidden tab's own timers are slowed to once a minute.
async function beat() {
  try {
    const reply = await fetch("/live", { signal: AbortSignal.timeout(5000) });
    postMessage({ status: reply.status, pulse: reply.ok ? await reply.json() : null });
  } catch {
    postMessage({ status: 0, pulse: null });
  }
  setTimeout(beat, 300);
}
beat();
