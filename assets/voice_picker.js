// Shows the dialog from which every tab chooses a voice (see studio/server/voice_picker_routes.py).
(() => {
  const PROGRESS_MS = 500;
  const sample = new Audio();
  let filters = null; // the last ones, so that the next speaker's voice is found where this one's was
  let sampling = null; // the button whose sample is being made or played, and the way to stop that
  let opening = false;

  function showStatus(dialog, text, isFailure = false) {
    const status = dialog.querySelector("[role=status]");
    status.textContent = text;
    status.classList.toggle("failed", isFailure);
  }

  function voiceOf(button) {
    const row = button.closest("[data-voice]");
    const speaker = row.querySelector("select")?.value;
    return speaker ? `${row.dataset.voice}:${speaker}` : row.dataset.voice;
  }

  function stopSample() {
    sampling?.stopped.abort();
    if (sampling) Object.assign(sampling.button, { ariaPressed: "false", textContent: "Hear" });
    sampling = null;
    sample.pause();
    URL.revokeObjectURL(sample.src);
  }

  // The first sample of a voice may need its download, so its progress is shown.
  async function playSample(dialog, button) {
    const wasPlaying = sampling?.button === button;
    stopSample();
    showStatus(dialog, "");
    if (wasPlaying) return;
    sampling = { button, stopped: new AbortController() };
    const { signal } = sampling.stopped;
    const address = `page/voice-sample?${new URLSearchParams({ voice: voiceOf(button) })}`;
    Object.assign(button, { ariaPressed: "true", textContent: "Stop" });
    let isWaiting = true;
    const watcher = setInterval(async () => {
      const progress = await ask(address, { signal }).then((answer) => answer.json()).catch(() => "");
      if (isWaiting && !signal.aborted) showStatus(dialog, progress);
    }, PROGRESS_MS);
    try {
      const sound = await (await ask(address, { method: "POST", signal })).blob();
      isWaiting = false;
      showStatus(dialog, "");
      document.querySelectorAll("audio").forEach((other) => other.pause());
      sample.src = URL.createObjectURL(sound);
      await sample.play();
      if (!signal.aborted) showStatus(dialog, `Playing ${button.closest("[data-voice]").querySelector("strong").textContent}.`);
    } catch (error) {
      if (signal.aborted) return;
      stopSample();
      showStatus(dialog, error.message, true);
    } finally {
      isWaiting = false;
      clearInterval(watcher);
    }
  }

  function connect(dialog, chosen) {
    const form = dialog.querySelector("form");
    const list = dialog.querySelector("ul");
    let listing = new AbortController();

    async function showVoices() {
      listing.abort();
      const { signal } = (listing = new AbortController());
      filters = Object.fromEntries(new FormData(form));
      try {
        list.innerHTML = await (await ask(`page/voice-list?${new URLSearchParams({ ...filters, chosen })}`, { signal })).text();
      } catch (error) {
        if (!signal.aborted) showStatus(dialog, error.message, true);
      }
    }

    form.elements.language.value = filters?.language ?? navigator.language.split("-")[0];
    form.elements.language.value ||= ""; // that language may have no voice
    form.elements.gender.value = filters?.gender ?? "";
    form.addEventListener("input", () => showVoices().then(() => (list.scrollTop = 0)));
    form.addEventListener("submit", (event) => event.preventDefault());
    sample.onended = async () => {
      const { voice, missing } = sampling.button.closest("[data-voice]").dataset;
      stopSample();
      showStatus(dialog, "");
      if (!missing) return;
      await showVoices(); // its download has brought its licence and its speakers
      if (document.activeElement === document.body) list.querySelector(`[data-voice="${CSS.escape(voice)}"] button`)?.focus();
    };
    showVoices();
  }

  async function open({ label, voice, unset }) {
    const template = document.createElement("template");
    template.innerHTML = await (await ask(`page/voice-picker?${new URLSearchParams({ label, unset })}`)).text();
    const dialog = document.querySelector(".gradio-container .app").appendChild(template.content.firstElementChild);
    connect(dialog, voice);
    dialog.showModal();
    return new Promise((resolve) => {
      let choice = null;
      dialog.addEventListener("click", ({ target }) => {
        if (target.name === "hear") playSample(dialog, target);
        if (target.name === "use") choice = voiceOf(target);
        if (["use", "cancel"].includes(target.name)) dialog.close();
      });
      dialog.addEventListener("close", () => {
        stopSample();
        dialog.remove();
        resolve(choice);
      });
    });
  }

  // Resolves to the id of the voice that the user chose, to "" for none in particular, or to null if they cancelled.
  window.chooseVoice = async (slot) => {
    if (opening) return null;
    opening = true;
    const choice = await open(slot).catch((error) => alert(error.message));
    opening = false;
    return choice ?? null;
  };
})();
