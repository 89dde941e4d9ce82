// Handles Quit and the choice of data folder (see studio/server/page_routes.py), and plays the Welcome tab's sample.
(() => {
  const RETRY_MS = 300;
  window.NOT_ANSWERING = "The studio is not answering. Start it again; your takes are safe."; // feed.js uses it too

  // Returns the studio's answer, or throws an error whose message is for the user. The dialogs use it.
  window.ask = async (address, request) => {
    const answer = await fetch(address, request).catch(() => null);
    if (answer?.ok) return answer;
    const content = await answer?.json().catch(() => null);
    throw new Error(content?.error?.message ?? NOT_ANSWERING);
  };

  const fetchJson = (path) => fetch(path).then((answer) => answer.json()).catch(() => null);

  async function quit() {
    const health = await fetchJson("health");
    const downloading = Object.values(health?.models ?? {}).includes("downloading");
    if ((health?.jobs || downloading) && !confirm("The studio is still at work. Quit anyway?")) return;
    await fetch("page/quit", { method: "POST" }).catch(() => {}); // the server may have stopped already
    document.querySelectorAll("audio").forEach((audio) => audio.pause());
    const farewell = Object.assign(document.createElement("p"), { id: "farewell", role: "status" });
    farewell.textContent = "Tonewright is closed, and your takes are saved. You can close this tab.";
    for (const part of document.body.children) part.style.display = "none";
    document.body.append(farewell);
  }

  // `move` is undefined until the user has answered the studio's offer to move their work.
  async function chooseFolder(form, move) {
    const refusal = form.querySelector(".refusal");
    const offer = form.querySelector(".offer");
    const enableButtons = (enabled) => form.querySelectorAll("button").forEach((button) => (button.disabled = !enabled));
    const request = { headers: { "Content-Type": "application/json" }, body: JSON.stringify({ folder: form.folder.value, move }) };
    enableButtons(false);
    const before = await fetchJson("page/folder");
    const answer = await fetch("page/folder", { method: "POST", ...request }).catch(() => null);
    const content = await answer?.json();
    if (answer?.ok && !content.offer) {
      while ([before, null].includes(await fetchJson("page/folder"))) await new Promise((resume) => setTimeout(resume, RETRY_MS));
      return location.reload();
    }
    enableButtons(true);
    offer.innerHTML = content?.offer ?? "";
    offer.querySelector("button")?.focus();
    refusal.textContent = content?.error?.message ?? NOT_ANSWERING;
    refusal.hidden = Boolean(answer?.ok);
  }

  function withdrawOffer({ target }) {
    target.closest?.("#data-folder")?.querySelector(".offer").replaceChildren();
  }

  let observer;
  function playNextTake() {
    const feed = document.getElementById("welcome-feed");
    const before = feed.querySelector(".take");
    observer?.disconnect();
    observer = new MutationObserver(() => {
      const take = feed.querySelector(".take");
      if (!take || take === before) return;
      observer.disconnect();
      take.querySelector(".play").click();
    });
    observer.observe(feed, { childList: true, subtree: true });
  }

  document.addEventListener("click", ({ target }) => {
    if (target.closest("#quit")) quit();
    if (target.closest("#hear-it")) playNextTake();
    if (!target.dataset?.folder) return;
    document.querySelector("#data-folder input").value = target.dataset.folder;
    withdrawOffer({ target });
  });
  document.addEventListener("input", withdrawOffer);
  document.addEventListener("reset", withdrawOffer);
  document.addEventListener("submit", (event) => {
    if (!event.target.closest("#data-folder")) return;
    event.preventDefault();
    chooseFolder(event.target, event.submitter?.name === "move" ? event.submitter.value === "true" : undefined);
  });
})();
