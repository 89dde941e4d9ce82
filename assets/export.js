// Opens the Export dialog for a take, and downloads the file that it asks for (see studio/server/export_routes.py).
(() => {
  const KEEP_DOWNLOAD_MS = 60_000; // a browser may ask where to save before it reads the file
  let artistSaved = Promise.resolve();
  let opening = false;

  // One request follows another, so that the last name to be typed is the last to be stored.
  function rememberArtist(artist) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ artist }), keepalive: true };
    artistSaved = artistSaved.then(() => fetch("page/artist", request)).catch(() => {});
  }

  function showRefusal(form, message) {
    Object.assign(form.querySelector("[role=alert]"), { textContent: message, hidden: !message });
  }

  function showPicture(form) {
    const { picture, remove } = form.elements;
    const preview = form.querySelector("img");
    const [chosen] = picture.files;
    const tooLarge = chosen?.size > Number(picture.dataset.maxBytes);
    showRefusal(form, tooLarge ? `${chosen.name} ${picture.dataset.tooLarge}` : "");
    if (tooLarge) picture.value = "";
    URL.revokeObjectURL(preview.src);
    preview.hidden = true; // until it has loaded
    remove.hidden = !picture.files.length;
    if (picture.files.length) preview.src = URL.createObjectURL(chosen);
  }

  async function download(answer) {
    const name = decodeURIComponent(answer.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
  }

  async function save(dialog, form, signal) {
    const button = form.elements.save;
    if (button.ariaDisabled) return;
    Object.assign(button, { ariaDisabled: "true", textContent: "Saving…" }); // a disabled button would lose the focus
    showRefusal(form, "");
    const body = new FormData(form);
    if (!form.elements.picture.files.length) body.delete("picture");
    try {
      await download(await ask(form.action, { method: "POST", body, signal }));
      dialog.close();
    } catch (error) {
      showRefusal(form, error.message);
      Object.assign(button, { ariaDisabled: null, textContent: "Save" });
    }
  }

  function connect(dialog) {
    const form = dialog.querySelector("form");
    const { artist, picture, remove, cancel } = form.elements;
    const closed = new AbortController();
    artist.addEventListener("input", () => rememberArtist(artist.value));
    picture.addEventListener("change", () => showPicture(form));
    form.querySelector("img").addEventListener("load", ({ target }) => (target.hidden = !picture.files.length));
    remove.addEventListener("click", () => {
      picture.value = "";
      picture.focus();
      showPicture(form);
    });
    cancel.addEventListener("click", () => dialog.close());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      save(dialog, form, closed.signal);
    });
    dialog.addEventListener("close", () => {
      closed.abort();
      URL.revokeObjectURL(form.querySelector("img").src);
      dialog.remove();
    });
  }

  async function open(takeId) {
    await artistSaved;
    const template = document.createElement("template");
    template.innerHTML = await (await ask(`page/takes/${takeId}/export`)).text();
    const dialog = document.querySelector(".gradio-container .app").appendChild(template.content.firstElementChild);
    connect(dialog);
    dialog.showModal();
  }

  // drop.js calls this with a file that is dropped while the dialog is open.
  window.setExportPicture = (files) => {
    const form = document.querySelector("#export form");
    form.elements.picture.files = files;
    showPicture(form);
  };

  document.addEventListener("click", async ({ target }) => {
    const takeId = target.closest("[data-export]")?.dataset.export;
    if (!takeId || opening) return;
    opening = true;
    await open(takeId).catch((error) => alert(error.message));
    opening = false;
  });
})();
