// Shows the open transcript, lights the word that is being played, and saves corrections while they are typed
// (see studio/ui/tabs/transcribe.py). Gradio supplies `element` and `trigger`.
const POLL_MS = 700;
const FOLLOW_MS = 60;
const SAVE_MS = 400;
const LEAD_S = 0.05;
const UNSAVED_PREFIX = "tonewright-correction ";
const part = (name) => element.querySelector(`[data-part=${name}]`);
const openId = () => element.closest(".columns").querySelector("#open-transcript input")?.value ?? "";
const audio = () => element.querySelector("audio");
let shown = { id: "", revision: -1, parts: {} };
let rows = new Map(); // a segment's HTML -> its node
let editor = null; // the text box, while a segment is being corrected
let saving = Promise.resolve();
let saveTimer;
let edits = 0;

function showFailure(message) {
  Object.assign(part("failure"), { textContent: message, hidden: !message });
}

// A correction waits in the browser's storage until the studio has it, so that it outlasts a reload or a restart.
const unsavedKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(UNSAVED_PREFIX));

function noteCorrection() {
  const row = editor.closest("li");
  const { index, text } = row.dataset;
  if (editor.value === text) return;
  const key = `${UNSAVED_PREFIX}${WINDOW_ID} ${shown.id} ${index}`;
  const before = JSON.parse(localStorage.getItem(key))?.before ?? text;
  localStorage.setItem(key, JSON.stringify({ id: shown.id, index: Number(index), before, text: editor.value }));
  row.dataset.text = editor.value;
  edits += 1;
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveCorrections, SAVE_MS);
}

async function sendCorrection(key) {
  const sent = JSON.parse(localStorage.getItem(key));
  if (!sent) return; // another window has sent it
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(sent), keepalive: true };
  const answer = await fetch(`page/transcripts/${sent.id}/corrections`, request).catch(() => null);
  const reason = answer?.ok ? "" : ((await answer?.json().catch(() => null))?.error?.message ?? "The studio is not answering.");
  if (reason && ![400, 404].includes(answer?.status)) return showFailure(`Your correction is not saved yet, and this page will keep trying. ${reason}`);
  showFailure(reason);
  const typed = JSON.parse(localStorage.getItem(key));
  if (typed && typed.text !== sent.text) localStorage.setItem(key, JSON.stringify({ ...typed, before: sent.text }));
  else localStorage.removeItem(key);
}

// Resolves to whether everything is saved.
function saveCorrections() {
  return (saving = saving.then(async () => {
    for (const key of unsavedKeys()) await sendCorrection(key);
    return !unsavedKeys().length;
  }));
}

function openEditor(row, word) {
  closeEditor();
  const words = row.querySelector(".words");
  editor = Object.assign(document.createElement("textarea"), { value: row.dataset.text, dir: "auto", ariaLabel: "The corrected words" });
  editor.maxLength = part("segments").dataset.maxChars;
  editor.style.minHeight = `${words.offsetHeight}px`;
  words.after(editor);
  words.hidden = true;
  editor.focus();
  if (word) editor.setSelectionRange(Number(word.dataset.at), Number(word.dataset.at) + word.textContent.length);
}

function closeEditor() {
  if (!editor) return;
  const closing = editor;
  const row = closing.closest("li");
  const words = row.querySelector(".words");
  editor = null;
  if (words.textContent !== closing.value) {
    words.textContent = closing.value;
    rows = new Map([...rows].filter(([, node]) => node !== row)); // so that it is drawn afresh
    shown.revision = -1;
  }
  words.hidden = false;
  if (document.activeElement === closing) row.querySelector(".correct").focus();
  closing.remove();
  refresh();
}

function parseRow(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

// What did not change stays in place, so that the player plays on and the list keeps its position.
function draw(id, { revision, parts, segments }) {
  for (const [name, html] of Object.entries(parts)) if (html !== shown.parts[name]) part(name).innerHTML = html;
  const list = part("segments");
  const focused = document.activeElement.closest?.(".transcript li")?.dataset.index;
  rows = new Map(segments.map((html) => [html, rows.get(html) ?? parseRow(html)]));
  const wanted = new Set(rows.values());
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  let next = list.firstElementChild;
  for (const row of wanted) {
    if (row === next) next = row.nextElementSibling;
    else list.insertBefore(row, next);
  }
  if (focused && document.activeElement === document.body) list.querySelector(`li[data-index="${focused}"] .correct`)?.focus();
  part("transcript").hidden = !id;
  part("none").hidden = Boolean(id);
  shown = { id, revision, parts };
}

async function refresh() {
  const id = openId();
  const editsBefore = edits;
  if (editor || (!(await saveCorrections()) && id === shown.id)) return;
  const address = `page/transcripts/${id}?revision=${id === shown.id ? shown.revision : -1}`;
  const answer = id ? await fetch(address).catch(() => null) : { status: 404 };
  const content = await answer?.json?.().catch(() => null);
  if (editor || edits !== editsBefore || id !== openId()) return;
  if (answer?.status === 404) draw("", { revision: -1, parts: { player: "" }, segments: [] });
  else if (content?.error) draw(id, { revision: -1, parts: { title: "", player: "", notes: "", actions: "" }, segments: [] });
  else if (content) draw(id, content);
  if (answer && answer.status !== 404 && !unsavedKeys().length) showFailure(content?.error?.message ?? "");
}

async function poll() {
  if (element.offsetParent && !document.hidden && !editor) await refresh();
  else await saveCorrections();
  if (element.isConnected) setTimeout(poll, POLL_MS);
}

function light(name, node) {
  const old = element.querySelector(`${name}[aria-current]`);
  if (old === (node ?? null)) return false;
  if (old) old.ariaCurrent = null;
  if (node) node.ariaCurrent = "true";
  return Boolean(node);
}

function followPlayer() {
  if (!audio() || !element.offsetParent) return;
  const now = audio().ended || (audio().paused && !audio().currentTime) ? -1 : audio().currentTime + LEAD_S;
  const hasBegun = (node) => node.dataset.start <= now;
  const row = [...rows.values()].findLast(hasBegun);
  light("span", row && [...row.querySelectorAll(".words span")].findLast(hasBegun));
  // Only the list scrolls, and only when the segment changes, so that the page stays where the user left it.
  const list = part("segments");
  if (!light("li", row) || editor) return;
  const top = row.offsetTop - list.scrollTop;
  if (top < 0 || top + row.offsetHeight > list.clientHeight) list.scrollTop = row.offsetTop - list.clientHeight / 4;
}

element.addEventListener("click", async (event) => {
  const { target } = event;
  const row = target.closest("li");
  if (target.matches(".words span, .jump") && audio()) {
    audio().currentTime = Math.max(target.closest("[data-start]").dataset.start - LEAD_S / 2, 0);
    if (target.matches(".jump")) audio().play().catch(() => {}); // the player shows the error
  } else if (target.matches(".correct")) {
    openEditor(row);
  } else if (target.matches("[data-restore]")) {
    openEditor(row);
    editor.value = target.dataset.restore;
    noteCorrection();
  } else if (target.matches("[data-action]")) {
    if (await saveCorrections()) trigger("select", { action: target.dataset.action, subject: shown.id });
  } else if (target.matches("a[download]") && unsavedKeys().length) {
    event.preventDefault(); // the file must have the last correction
    const { href } = target;
    if (await saveCorrections()) Object.assign(document.createElement("a"), { href, download: "" }).click();
  }
});
element.addEventListener("dblclick", ({ target }) => target.closest(".words") && openEditor(target.closest("li"), target.closest("span")));
element.addEventListener("input", ({ target }) => target === editor && noteCorrection());
// The player may be used in the middle of a correction, and so may another window.
element.addEventListener("focusout", ({ target, relatedTarget }) => {
  if (target === editor && document.hasFocus() && !relatedTarget?.closest(".transcript")) closeEditor();
});
document.addEventListener("click", ({ target }) => editor && !target.closest(".player, .correct, [data-restore], textarea") && closeEditor());
element.addEventListener("keydown", (event) => {
  if (event.target !== editor || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  closeEditor();
});
addEventListener("pagehide", () => unsavedKeys().forEach(sendCorrection));
setInterval(followPlayer, FOLLOW_MS);
poll();
