// Keeps what the user changes in the list of chapters and in the book's details (see studio/ui/widgets/book_panel.py).
// Gradio supplies `element` and `trigger`. The panel is drawn again for each text, so events are handled at its root.
const find = (selector) => element.querySelector(selector);
const rows = () => [...element.querySelectorAll("li")];
const isMatter = (row) => row.classList.contains("matter");

function record() {
  const { book, outline } = find(".book").dataset;
  const choices = { book, outline, cover: find(".cover img").dataset.chosen, toggled: [], titles: {} };
  for (const input of element.querySelectorAll(".names input")) choices[input.name] = input.value.toWellFormed();
  for (const row of rows()) {
    const [tick, title] = row.querySelectorAll("input");
    if (tick.checked === isMatter(row)) choices.toggled.push(Number(row.dataset.number));
    if (title.value.trim() && title.value !== title.placeholder) choices.titles[row.dataset.number] = title.value.toWellFormed();
  }
  window.bookChoices = JSON.stringify(choices);
  trigger("input");
}

function showRefusal(message) {
  Object.assign(find("[role=alert]"), { textContent: message, hidden: !message });
}

function setCover(name) {
  const image = find(".cover img");
  const shown = name || find(".book").dataset.book;
  image.dataset.chosen = name;
  image.hidden = true; // until it has loaded
  if (shown) image.src = `page/covers/${shown}`;
  else image.removeAttribute("src");
  find("[name=reset]").hidden = !name;
  showRefusal("");
  record();
}

async function uploadCover(input) {
  const [file] = input.files;
  if (!file) return;
  input.value = ""; // so that the same file can be chosen again
  if (file.size > Number(input.dataset.maxBytes)) return showRefusal(`${file.name} ${input.dataset.tooLarge}`);
  const body = new FormData();
  body.append("picture", file);
  const answer = await fetch("page/covers", { method: "POST", body }).catch(() => null);
  const content = await answer?.json().catch(() => null);
  if (answer?.ok) setCover(content);
  else showRefusal(content?.error?.message ?? NOT_ANSWERING);
}

element.addEventListener("load", ({ target }) => (target.hidden = false), true);
element.addEventListener("input", ({ target }) => target.type === "file" || record());
element.addEventListener("change", ({ target }) => target.type === "file" && uploadCover(target));
element.addEventListener("click", ({ target }) => {
  const { tick } = target.dataset;
  if (target.name === "choose") find("[type=file]").click();
  if (target.name === "reset") setCover("");
  if (!tick) return;
  for (const row of rows()) row.querySelector("input").checked = tick === "all" || (tick === "body" && !isMatter(row));
  record();
});
