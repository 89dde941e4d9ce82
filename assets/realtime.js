// The Realtime tab's console (see studio/ui/tabs/realtime.py). Gradio supplies `element`, `server` and `trigger`.
const CLAUSE_PAUSE_MS = 120;
const PAUSE_MS = 700; // after which finished words are spoken
const TURN_PAUSE_MS = 2000; // and the last word too, finished or not
const WARM_AFTER_MS = 300; // so that passing through a choice loads nothing
const REDRAW_MS = 100;
const ASK_BEFORE_CLEARING_S = 60; // of unsaved speech
const columns = element.closest(".columns");
const part = (name) => element.querySelector(`[data-part=${name}]`);
const box = () => columns.querySelector("#realtime-text textarea");
const typing = new Typing();
let choice = null; // from realtime_choice.html
let speaker = null;
let session = { seconds: 0, length: "" }; // what is unsaved, as the studio last told
let sessionState = ""; // or "saving", or "saved"
let requests = Promise.resolve(); // about the session, which go one at a time
let pauses = [];
let warming;

function write(name, text) {
  if (part(name).textContent !== text) part(name).textContent = text; // or a screen reader would repeat it
  part(name).hidden = !text;
}

function stateNow() {
  const { playout } = speaker;
  if (sessionState === "saving") return ["working", "Saving"];
  if (choice.obstacle) return ["off", `${choice.name} cannot speak yet`];
  if (speaker.lost) return ["off", "The studio is not answering; trying again"];
  if (playout?.aheadS) return ["speaking", "Speaking"];
  if (playout?.heldS) return ["working", "Buffering"];
  if (speaker.status) return ["working", speaker.status];
  if (speaker.working) return ["working", "Working"];
  if (sessionState === "saved") return ["ready", "Saved as a take"];
  return speaker.ready ? ["ready", "Ready"] : ["off", `${choice.name} starts with your first words`];
}

function draw() {
  if (!speaker) return;
  if (speaker.spoke && sessionState === "saved") sessionState = "";
  if (speaker.spoke && !speaker.recording) askAboutSession("look");
  const [[state, label], { playout, rtf, firstSoundS, measured }] = [stateNow(), speaker];
  part("console").dataset.state = state;
  write("status", label);
  write("first", firstSoundS === null ? "–" : firstSoundS < 1 ? `${Math.round(1000 * firstSoundS)} ms` : `${firstSoundS.toFixed(1)} s`);
  write("rtf", rtf ? `${measured ? "" : "≈ "}${rtf.toFixed(rtf < 10 ? 2 : 0)}` : "–");
  write("buffer", playout?.heldS ? `${playout.heldS.toFixed(1)} of ${Math.ceil(playout.neededS)} s` : `${(playout?.aheadS ?? 0).toFixed(1)} s`);
  write("failure", speaker.failure);
  write("warnings", [...speaker.warnings].join("\n"));
  write("slow", rtf > 1 ? `${choice.name} ${measured ? "cannot" : "is unlikely to"} keep up on this computer, so its speech is gathered first and starts late.` : "");
  write("switch", choice.quicker ? `Switch to ${choice.quicker.name}, which can` : "");
  part("slow").parentNode.hidden = part("slow").hidden;
  // Not `disabled`, which would take the keyboard's place away.
  part("play").ariaDisabled = Boolean(choice.obstacle);
  part("save").ariaDisabled = !canSave();
  write("unsaved", session.seconds ? `${session.length} unsaved` : "");
}

function canSave() {
  return (session.seconds > 0 || speaker.spoke) && sessionState !== "saving";
}

// Resolves to whether the studio did as it was asked.
function askAboutSession(action) {
  speaker.spoke = false;
  return (requests = requests.then(async () => {
    const answer = await server.session(action).catch(() => null);
    const failure = answer ? answer.failure : "The studio is not answering; try again in a moment.";
    session = answer ?? session;
    if (failure && action !== "look") speaker.failure = failure;
    return !failure;
  }));
}

async function recordingEnded() {
  while (speaker.recording) await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
}

async function save() {
  if (!speaker || !canSave()) return;
  sessionState = "saving";
  await recordingEnded();
  sessionState = (await askAboutSession("save")) ? "saved" : "";
}

function changeSpeaker() {
  cancelPauses();
  speaker?.close();
  speaker = new Speaker(choice.start, draw);
  askAboutSession("look");
  warmSoon();
  draw();
}

function warmSoon() {
  clearTimeout(warming);
  warming = setTimeout(() => element.offsetParent && choice?.on_disk && !choice.obstacle && speaker.warm(), WARM_AFTER_MS);
}

function readChoice() {
  const [old, given] = [choice, columns.querySelector("[data-choice]")?.dataset.choice];
  if (!given || given === JSON.stringify(old)) return;
  choice = JSON.parse(given);
  if (JSON.stringify(choice.start) !== JSON.stringify(old?.start)) changeSpeaker();
  else warmSoon();
  draw();
}

function cancelPauses() {
  pauses.splice(0).forEach(clearTimeout);
}

function endTurn() {
  cancelPauses();
  speaker.say(typing.takeRest());
  speaker.end();
}

function onEdit({ target, inputType = "insertText", isComposing }) {
  if (target !== box()) return;
  cancelPauses();
  if (isComposing) return;
  typing.edit(target.value);
  if (!speaker || choice.obstacle) return;
  if (!part("live").checked) typing.takeRest();
  // Pasting, deleting and correcting say nothing new, though what has gone is still spoken.
  const typedOn = /^insert(Text|CompositionText|LineBreak)$/.test(inputType) && !target.value.slice(target.selectionEnd).trim();
  if (typedOn && inputType === "insertLineBreak") return endTurn();
  if (typedOn) speaker.say(typing.takeFinishedWords());
  pauses.push(setTimeout(() => speaker.flush(), typing.endsClause ? CLAUSE_PAUSE_MS : PAUSE_MS));
  pauses.push(setTimeout(typedOn ? endTurn : () => speaker.end(), TURN_PAUSE_MS));
}

function stop() {
  cancelPauses();
  typing.edit(box().value);
  typing.takeRest();
  speaker?.stop();
}

function play() {
  if (!speaker) return;
  if (choice.obstacle) return columns.querySelector("#realtime-choice").scrollIntoView({ block: "center" });
  const { value, selectionStart, selectionEnd } = box();
  stop();
  speaker.failure = "There is nothing to say yet; type or paste some text.";
  speaker.say(value.slice(selectionStart, selectionEnd).trim() || value);
  speaker.end();
  draw();
}

async function clear() {
  if (sessionState === "saving") return;
  if (session.seconds > ASK_BEFORE_CLEARING_S && !confirm(`Discard ${session.length} of speech that has not been saved?`)) return;
  box().value = "";
  box().dispatchEvent(new InputEvent("input", { bubbles: true, inputType: "deleteContent" }));
  box().focus();
  if (!speaker) return;
  sessionState = "";
  stop();
  await recordingEnded();
  askAboutSession("clear");
  changeSpeaker(); // a model that remembers earlier turns forgets them
}

// Text that a reload or a take put in the box is not spoken when typing goes on after it.
function passOverRestoredText({ target, isComposing }) {
  if (target !== box() || isComposing || target.value === typing.text) return;
  typing.edit(target.value);
  typing.takeRest();
}

columns.addEventListener("beforeinput", passOverRestoredText);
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
document.addEventListener("play", () => speaker?.busy && stop(), true); // a take is being played
new MutationObserver(readChoice).observe(columns.querySelector("#realtime-choice"), { subtree: true, childList: true, attributes: true });
new IntersectionObserver(warmSoon).observe(columns);
addEventListener("focus", () => speaker && askAboutSession("look")); // another window shares the session
setInterval(() => element.offsetParent && draw(), REDRAW_MS);
readChoice();
