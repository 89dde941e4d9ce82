// Marks a span on the waveform of a source or a voice (see tabs/rework.py and widgets/voice_editor.py in studio/ui).
// Gradio supplies `element`, `trigger` and `watch`.
const DRAG_PX = 4;
const POLL_MS = 100;
const panelId = element.closest(".block").id;
let typed = null;
let span = null;
let pressed = null;

function draw() {
  const player = element.querySelector(".player");
  if (!player) return;
  const length = Number(player.dataset.seconds);
  const ends = span?.some((seconds) => seconds !== "") ? [span[0], span[1] === "" ? length : span[1]] : []; // an empty box is the sound's own end
  const [start, end] = ends.map((seconds) => Math.min(Math.max(Number(seconds), 0), length));
  if (!(end > start)) return delete player.dataset.start;
  Object.assign(player.dataset, { start, end });
  player.style.setProperty("--from", `${(100 * start) / length}%`);
  player.style.setProperty("--to", `${(100 * end) / length}%`);
}

function secondsAt(x) {
  const box = element.querySelector(".wave").getBoundingClientRect();
  const share = Math.min(Math.max((x - box.left) / box.width, 0), 1);
  // The far end rounds up, so that a span dragged to it takes in the last moment.
  return (share < 1 ? Math.round : Math.ceil)(10 * share * element.querySelector(".player").dataset.seconds) / 10;
}

element.addEventListener("pointerdown", (event) => {
  const wave = event.target.closest(".wave");
  if (!wave || event.button) return;
  wave.setPointerCapture(event.pointerId);
  pressed = { x: event.clientX, dragging: false };
});

element.addEventListener("pointermove", (event) => {
  if (!pressed || !(pressed.dragging ||= Math.abs(event.clientX - pressed.x) > DRAG_PX)) return;
  span = [secondsAt(pressed.x), secondsAt(event.clientX)].sort((a, b) => a - b);
  draw();
});

element.addEventListener("pointerup", (event) => {
  if (pressed?.dragging) trigger("select", { start: span[0], end: span[1] });
  else if (pressed) {
    const position = element.querySelector(".wave input");
    position.value = secondsAt(event.clientX);
    position.dispatchEvent(new Event("input", { bubbles: true }));
  }
  pressed = null;
});
element.addEventListener("pointercancel", () => (pressed = null));

// Start here and End here move one end of the span to the playhead. If that passes the other end, the other is reset.
element.addEventListener("click", ({ target }) => {
  if (!target.dataset.mark) return;
  const { seconds, start = 0, end = 0 } = element.querySelector(".player").dataset;
  const now = Math.round(10 * element.querySelector("audio").currentTime) / 10;
  const last = Math.ceil(10 * seconds) / 10;
  const marked = target.dataset.mark === "start" ? [now, end > now ? Number(end) : last] : [start < now ? Number(start) : 0, now];
  if (marked[1] <= marked[0]) return;
  span = marked;
  draw();
  trigger("select", { start: span[0], end: span[1] });
});

// A click on a line of the lyrics marks that line.
element.addEventListener("click", ({ target }) => {
  if (!target.matches(".lyric-lines li")) return;
  const start = Math.floor(10 * target.dataset.start);
  span = [start / 10, Math.max(Math.ceil(10 * target.dataset.end), start + 1) / 10];
  draw();
  trigger("select", { start: span[0], end: span[1] });
});

// The boxes are polled, because Gradio fills, hides and mounts them without a DOM event.
setInterval(() => {
  const boxes = ["start", "end"].map((end) => document.querySelector(`#${panelId}-${end} input`));
  const now = boxes.every((box) => box?.offsetParent) ? boxes.map((box) => box.value) : null;
  if (pressed || String(now) === String(typed)) return;
  span = typed = now;
  draw();
}, POLL_MS);

// Gradio patches the old source's markup into the new one's, which would leave the old sound loaded.
watch("value", () => {
  element.querySelector("audio")?.load();
  typed = null;
  draw();
});
