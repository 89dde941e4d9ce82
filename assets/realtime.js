// Runs the Realtime tab's console (see studio/ui/tabs/realtime.py). Gradio supplies `element`, `server` and `trigger`.
const CLAUSE_PAUSE_MS = 120;
const PAUSE_MS = 700; // after this pause in typing, the finished words are spoken
const TURN_PAUSE_MS = 2000; // after this one, the last word is spoken too
const WARM_AFTER_MS = 300; // so that passing through a choice loads nothing
const REDRAW_MS = 100;
const ASK_BEFORE_CLEARING_S = 60; // Clear asks first if more speech than this is unsaved
const columns = element.closest(".columns");
const part = (name) => element.querySelector(`[data-part=${name}]`);
const box = () => columns.querySelector("#realtime-text textarea");
const typing = new Typing();
let choice = null; // from realtime_choice.html
let client = null;
let session = { seconds: 0, length: "" }; // the unsaved speech, as the studio last reported it
let sessionState = ""; // or "saving", or "saved"
let requests = Promise.resolve(); // requests about the session run one at a time
let pauseTimers = [];
let warmUpTimer;

function setText(name, text) {
  if (part(name).textContent !== text) part(name).textContent = text; // or a screen reader would repeat it
  part(name).hidden = !text;
}

function currentState() {
  const { playout } = client;
  if (sessionState === "saving") return ["working", "Saving"];
  if (choice.obstacle) return ["off", `${choice.name} cannot speak yet`];
  if (client.lost) return ["off", "The studio is not answering; trying again"];
  if (playout?.aheadS) return ["speaking", "Speaking"];
  if (playout?.bufferedS) return ["working", "Buffering"];
  if (client.status) return ["working", client.status];
  if (client.working) return ["working", "Working"];
  if (sessionState === "saved") return ["ready", "Saved as a take"];
  return client.ready ? ["ready", "Ready"] : ["off", `${choice.name} starts with your first words`];
}

function formatLatency(seconds) {
  if (seconds === null) return "–";
  return seconds < 1 ? `${Math.round(1000 * seconds)} ms` : `${seconds.toFixed(1)} s`;
}

function draw() {
  if (!client) return;
  if (client.spoke && sessionState === "saved") sessionState = "";
  if (client.spoke && !client.recording) requestSession("look");
  const [state, label] = currentState();
  const { playout, rtf, firstSoundS, measured } = client;
  part("console").dataset.state = state;
  setText("status", label);
  setText("first", formatLatency(firstSoundS));
  setText("rtf", rtf ? `${measured ? "" : "≈ "}${rtf.toFixed(rtf < 10 ? 2 : 0)}` : "–");
  setText("buffer", playout?.bufferedS ? `${playout.bufferedS.toFixed(1)} of ${Math.ceil(playout.neededS)} s` : `${(playout?.aheadS ?? 0).toFixed(1)} s`);
  setText("failure", client.failure);
  setText("warnings", [...client.warnings].join("\n"));
  setText("slow", rtf > 1 ? `${choice.name} ${measured ? "cannot" : "is unlikely to"} keep up on this computer, so its speech is gathered first and starts late.` : "");
  setText("switch", choice.quicker ? `Switch to ${choice.quicker.name}, which can` : "");
  part("slow").parentNode.hidden = part("slow").hidden;
  // `disabled` would take the keyboard focus away.
  part("play").ariaDisabled = Boolean(choice.obstacle);
  part("save").ariaDisabled = !canSave();
  setText("unsaved", session.seconds ? `${session.length} unsaved` : "");
}

function canSave() {
  return (session.seconds > 0 || client.spoke) && sessionState !== "saving";
}

// Resolves to whether the studio did as it was asked.
function requestSession(action) {
  client.spoke = false;
  return (requests = requests.then(async () => {
    const answer = await server.session(action).catch(() => null);
    const failure = answer ? answer.failure : "The studio is not answering; try again in a moment.";
    session = answer ?? session;
    if (failure && action !== "look") client.failure = failure;
    return !failure;
  }));
}

async function waitForRecording() {
  while (client.recording) await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
}

async function save() {
  if (!client || !canSave()) return;
  sessionState = "saving";
  await waitForRecording();
  sessionState = (await requestSession("save")) ? "saved" : "";
}

function replaceClient() {
  cancelPauses();
  client?.close();
  client = new SpeechClient(choice.start, choice.sends_passages, draw);
  requestSession("look");
  scheduleWarmUp();
  draw();
}

function scheduleWarmUp() {
  clearTimeout(warmUpTimer);
  warmUpTimer = setTimeout(() => element.offsetParent && choice?.on_disk && !choice.obstacle && client.warmUp(), WARM_AFTER_MS);
}

function readChoice() {
  const old = choice;
  const given = columns.querySelector("[data-choice]")?.dataset.choice;
  if (!given || given === JSON.stringify(old)) return;
  choice = JSON.parse(given);
  if (JSON.stringify(choice.start) !== JSON.stringify(old?.start)) replaceClient();
  else scheduleWarmUp();
  draw();
}

function cancelPauses() {
  pauseTimers.splice(0).forEach(clearTimeout);
}

function endTurn() {
  cancelPauses();
  client.say(typing.takeRest());
  client.end();
}

function onEdit({ target, inputType = "insertText", isComposing }) {
  if (target !== box()) return;
  cancelPauses();
  if (isComposing) return;
  typing.edit(target.value);
  if (!client || choice.obstacle) return;
  if (!part("live").checked) typing.takeRest();
  // Pasting, deleting and correcting say nothing new, though what was sent is still spoken.
  const typedAtEnd = /^insert(Text|CompositionText|LineBreak)$/.test(inputType) && !target.value.slice(target.selectionEnd).trim();
  if (typedAtEnd && inputType === "insertLineBreak") return endTurn();
  if (typedAtEnd) client.say(typing.takeFinishedWords());
  pauseTimers.push(setTimeout(() => client.flush(), typing.endsClause ? CLAUSE_PAUSE_MS : PAUSE_MS));
  pauseTimers.push(setTimeout(typedAtEnd ? endTurn : () => client.end(), TURN_PAUSE_MS));
}

function stop() {
  cancelPauses();
  typing.edit(box().value);
  typing.takeRest();
  client?.stop();
}

function play() {
  if (!client) return;
  if (choice.obstacle) return columns.querySelector("#realtime-choice").scrollIntoView({ block: "center" });
  const { value, selectionStart, selectionEnd } = box();
  stop();
  client.failure = "There is nothing to say yet; type or paste some text.";
  client.say(value.slice(selectionStart, selectionEnd).trim() || value);
  client.end();
  draw();
}

async function clear() {
  if (sessionState === "saving") return;
  if (session.seconds > ASK_BEFORE_CLEARING_S && !confirm(`Discard ${session.length} of speech that has not been saved?`)) return;
  box().value = "";
  box().dispatchEvent(new InputEvent("input", { bubbles: true, inputType: "deleteContent" }));
  box().focus();
  if (!client) return;
  sessionState = "";
  stop();
  await waitForRecording();
  requestSession("clear");
  replaceClient(); // a model that remembers earlier turns forgets them
}

// Text that a reload or a take put in the box is not spoken when typing goes on after it.
function skipRestoredText({ target, isComposing }) {
  if (target !== box() || isComposing || target.value === typing.text) return;
  typing.edit(target.value);
  typing.takeRest();
}

columns.addEventListener("beforeinput", skipRestoredText);
columns.addEventListener("input", onEdit);
columns.addEventListener("compositionend", onEdit);
columns.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && !event.target.matches("[role=listbox], [role=combobox]")) stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) play();
});
part("play").onclick = play;
part("stop").onclick = stop;
part("clear").onclick = clear;
part("save").onclick = save;
part("switch").onclick = () => trigger("select", { model: choice.quicker.id });
document.addEventListener("play", () => client?.busy && stop(), true); // a take is being played
new MutationObserver(readChoice).observe(columns.querySelector("#realtime-choice"), { subtree: true, childList: true, attributes: true });
new IntersectionObserver(scheduleWarmUp).observe(columns);
addEventListener("focus", () => client && requestSession("look")); // another window shares the session
setInterval(() => element.offsetParent && draw(), REDRAW_MS);
readChoice();
