// Polls one feed's cards and redraws those that changed (see studio/ui/widgets/feed.py).
// Gradio runs it once for each feed, and supplies `element`, `server` and `trigger`.
const POLL_MS = 400;
const FLASH_MS = 8000;
// studio/ui/router.py takes these to another tab.
const ROUTED_ACTIONS = ["reuse", "send", "clone", "use", "finish", "transcribe", "transcribe-narration", "show-transcript"];
const cards = element.querySelector(".cards");
const flash = element.querySelector(".flash");
const search = element.querySelector("input[type=search]");
const shown = new Map(); // key -> { html, node }
const sources = new WeakMap(); // a card's part -> its HTML as it was sent
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
let pages = 1;
let polling = false;
let outdated = false;
let drawnJson;
let flashTimer;

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const node = document.adoptNode(template.content.firstElementChild);
  for (const part of node.children) sources.set(part, part.outerHTML);
  for (const time of node.querySelectorAll("time")) time.textContent = dateFormat.format(new Date(time.dateTime));
  return node;
}

// Parts that did not change stay, so that a button keeps its focus and is not swapped in the middle of a click.
function update(node, fresh) {
  if (!fresh.children.length) {
    node.replaceWith(fresh);
    return fresh;
  }
  const old = [...node.children];
  const parts = [...fresh.children].map((part) => {
    const same = old.findIndex((candidate) => sources.get(candidate) === sources.get(part));
    return same < 0 ? part : old.splice(same, 1)[0];
  });
  node.className = fresh.className;
  arrange(node, parts);
  return node;
}

// A node that is already in its place is not moved: moving it would drop its focus.
function arrange(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}

function draw(items) {
  if (items.some(([key]) => !shown.has(key))) trigger("submit");
  if (JSON.stringify(items) !== drawnJson) trigger("edit");
  drawnJson = JSON.stringify(items);
  const nodes = items.map(([key, html]) => {
    const old = shown.get(key);
    const node = !old ? parse(html) : old.html === html ? old.node : update(old.node, parse(html));
    shown.set(key, { html, node });
    return node;
  });
  for (const [key, { node }] of shown) {
    if (nodes.includes(node)) continue;
    if (node.querySelector(".playing")) nodes.push(node); // newer takes never cut off the one being heard
    else shown.delete(key);
  }
  arrange(cards, nodes);
  cards.dispatchEvent(new Event("drawn", { bubbles: true }));
}

// A pressed button often disappears, alone or with its card. The focus then passes to the card in the same position.
function redrawKeepingFocus(redraw) {
  const focusedIndex = [...cards.children].findIndex((card) => card.contains(document.activeElement));
  redraw();
  const successor = cards.children[focusedIndex] ?? cards.lastElementChild;
  if (focusedIndex < 0 || !successor || document.activeElement !== document.body) return;
  Object.assign(successor, { tabIndex: -1 }).focus({ preventScroll: true });
}

function showFlash(text) {
  clearTimeout(flashTimer);
  flash.textContent = text;
  flash.hidden = !text;
  flashTimer = setTimeout(() => (flash.hidden = true), FLASH_MS);
}

// Only one request runs at a time, so that quick typing queues no searches.
async function refresh() {
  outdated = polling;
  if (polling) return;
  polling = true;
  const items = await server.poll({ search: search?.value ?? "", pages }).catch(() => null);
  polling = false;
  if (outdated) return refresh();
  if (items) redrawKeepingFocus(() => draw(items));
  else showFlash(NOT_ANSWERING);
}

async function pollWhileVisible() {
  if (element.offsetParent && !document.hidden && !polling) await refresh();
  if (element.isConnected) setTimeout(pollWhileVisible, POLL_MS);
}

element.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  const { action, confirm: question, prompt: request, value } = button.dataset;
  if (question && !confirm(question)) return;
  const answers = request ? [prompt(request, value)] : [];
  if (answers[0] === null) return;
  const subject = [button.dataset.subject, ...answers].join("\n");
  if (ROUTED_ACTIONS.includes(action)) {
    if (button.dataset.scrollTo) showFeed(button.dataset.scrollTo);
    else scrollTo({ top: 0 });
    return trigger("select", { action, subject });
  }
  if (action === "delete") button.closest(".card").querySelectorAll("audio").forEach((audio) => audio.pause());
  if (action === "copy") return navigator.clipboard?.writeText(subject).then(() => showFlash("Copied."));
  if (action === "more") pages += 1;
  else showFlash(await server.act({ action, subject }).catch(() => NOT_ANSWERING));
  refresh();
});
search?.addEventListener("input", () => {
  pages = 1;
  refresh();
});
cards.addEventListener("outdated", () => polling || refresh()); // preview.js asks even while the feed is out of view
new IntersectionObserver(([view]) => view.isIntersecting && !polling && refresh()).observe(element);
pollWhileVisible();
