// Shows the progress of a move of the data folder (see studio/server/moving.py), and reloads once the studio is back.
const POLL_MS = 300;
const bar = document.querySelector("progress");
const button = document.querySelector("button");
const [running, statusLine, failure] = ["running", "status", "failure"].map((id) => document.getElementById(id));

function show(move) {
  if (move.fraction !== null) bar.value = move.fraction;
  statusLine.textContent = move.fraction === 1 ? "Emptying the old folder and opening the studio…" : move.outlook;
  if (!move.failure || !failure.hidden) return;
  failure.firstElementChild.textContent = move.failure;
  button.textContent = "Back to the studio";
  running.hidden = true;
  failure.hidden = button.disabled = false;
}

async function poll() {
  const answer = await fetch("page/move").catch(() => null);
  if (answer && !answer.ok) return location.reload();
  const move = await answer?.json().catch(() => null);
  if (move) show(move);
  else statusLine.textContent = "Waiting for the studio. If it was closed, start it again.";
  setTimeout(poll, POLL_MS);
}

button.addEventListener("click", async () => {
  button.disabled = true;
  await fetch("page/move/leave", { method: "POST" }).catch(() => (button.disabled = false));
});
poll();
