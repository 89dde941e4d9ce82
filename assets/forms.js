// Sends each form to the studio when it changes (see studio/ui/saved_forms.py). Gradio supplies `props` and `trigger`.
const SAVE_MS = 300;
const RESTORE_TIMEOUT_MS = 30_000; // the page is shown after this long, even if the forms are not restored
const MAX_KEEPALIVE_CHARS = 15_000; // a request that outlives its page may have 64 kB
const forms = {}; // form -> control -> value
const saved = {}; // form -> its JSON, as the studio has it
let started = false;
let outdated = false;
let sending = false;

function readValues(values) {
  props.layout.forEach(([form, name], index) => ((forms[form] ??= {})[name] = values[index] ?? null));
}

async function send({ leaving = false } = {}) {
  if (!started || (sending && !leaving)) return;
  const changed = Object.keys(forms).map((form) => [form, JSON.stringify(forms[form])]).filter(([form, json]) => json !== saved[form]);
  if (!changed.length) return;
  const body = JSON.stringify(Object.fromEntries(changed.map(([form]) => [form, forms[form]])));
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body, keepalive: body.length < MAX_KEEPALIVE_CHARS };
  sending = true;
  const answer = await fetch(`page/forms/${WINDOW_ID}`, request).catch(() => null);
  sending = false;
  if (answer?.ok) Object.assign(saved, Object.fromEntries(changed));
}

window.startSavingForms = (values) => {
  readValues(values);
  for (const form in forms) saved[form] = JSON.stringify(forms[form]);
  started = true;
};

window.saveForms = (values) => {
  readValues(values);
  send();
};

// Gradio runs no event once it has lost the studio, and reloads when that is back. What is typed meanwhile is read here.
document.addEventListener("input", ({ target }) => {
  if (!started || !target.matches("textarea, [data-testid=textbox], [type=number]")) return;
  const [form, name] = props.layout.find(([, , id]) => id === target.closest(".block")?.id) ?? [];
  if (form) forms[form][name] = target.type === "number" ? target.valueAsNumber : target.value;
});

// Reading every control takes a while, so it is done once for a burst of changes.
window.formsChanged = () => {
  outdated = true;
};
function save() {
  if (outdated) trigger("input");
  else send();
  outdated = false;
}

setTimeout(showForms, RESTORE_TIMEOUT_MS);
setInterval(save, SAVE_MS);
addEventListener("beforeunload", save);
addEventListener("pagehide", () => send({ leaving: true }));
