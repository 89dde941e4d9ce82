// Runs once for each feed (see studio/ui/widgets/feed.py). Gradio supplies `element`, `server` and `trigger`.
const POLL_MS = 400;
const FLASH_MS = 8000;
const CARRIED = ["reuse", "send", "clone", "use"]; // to a tab, by studio/ui/router.py
const cards = element.querySelector(".cards");
const flash = element.querySelector(".flash");
const search = element.querySelector("input[type=search]");
const shown = new Map(); // key -> { html, node }
const sources = new WeakMap(); // a card's part -> its HTML as it was sent
const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
let pages = 1;
let polling = false;
let outdated = false;
let drawn;
let flashTimer;

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const node = document.adoptNode(template.content.firstElementChild);
  for (const part of node.children) sources.set(part, part.outerHTML);
  for (const time of node.querySelectorAll("time")) time.textContent = when.format(new Date(time.dateTime));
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
  if (JSON.stringify(items) !== drawn) trigger("edit");
  drawn = JSON.stringify(items);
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
}

// A pressed button often goes, alone or with its card. The keyboard's place then passes to the card that stands there.
function keepingFocus(redraw) {
  const place = [...cards.children].findIndex((card) => card.contains(document.activeElement));
  redraw();
  const heir = cards.children[place] ?? cards.lastElementChild;
  if (place < 0 || !heir || document.activeElement !== document.body) return;
  Object.assign(heir, { tabIndex: -1 }).focus({ preventScroll: true });
}

function tell(text) {
  clearTimeout(flashTimer);
  flash.textContent = text;
  flash.hidden = !text;
  flashTimer = setTimeout(() => (flash.hidden = true), FLASH_MS);
}

// One question at a time, so that quick typing queues no searches.
async function refresh() {
  outdated = polling;
  if (polling) return;
  polling = true;
  const items = await server.poll({ search: search?.value ?? "", pages }).catch(() => null);
  polling = false;
  if (outdated) return refresh();
  if (items) keepingFocus(() => draw(items));
  else tell(SILENT);
}

async function keepFresh() {
  if (element.offsetParent && !document.hidden && !polling) await refresh();
  if (element.isConnected) setTimeout(keepFresh, POLL_MS);
}

element.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  const { action, confirm: question, prompt: request, value } = button.dataset;
  if (question && !confirm(question)) return;
  const answers = request ? [prompt(request, value)] : [];
  if (answers[0] === null) return;
  const subject = [button.dataset.subject, ...answers].join("\n");
  if (CARRIED.includes(action)) {
    scrollTo({ top: 0 });
    return trigger("select", { action, subject });
  }
  if (action === "delete") button.closest(".card").querySelectorAll("audio").forEach((audio) => audio.pause());
  if (action === "copy") return navigator.clipboard?.writeText(subject).then(() => tell("Copied."));
  if (action === "more") pages += 1;
  else tell(await server.act({ action, subject }).catch(() => SILENT));
  refresh();
});
search?.addEventListener("input", () => {
  pages = 1;
  refresh();
});
new IntersectionObserver(([view]) => view.isIntersecting && !polling && refresh()).observe(element);
keepFresh();
