// Drives every player. The listeners are on the document, so cards can come and go.
// A player may hold a second audio element for the take's parent. The class `heard` marks the one that is selected.
(() => {
  const LOOP_CHECK_MS = 20;
  const STEP_S = 1;
  const FINE_STEP_S = 0.1;
  const ARROWS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
  const findPlayer = (event) => event.target.closest?.(".player");
  const activeAudio = (player) => player.querySelector("audio.heard");
  const twoDigits = (count) => String(Math.floor(count % 60)).padStart(2, "0");
  const minutes = (seconds) => (seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}`);
  const clock = (seconds) => `${minutes(seconds)}:${twoDigits(seconds)}`;
  const play = (audio) => audio.play().catch(() => {}); // the error event shows the failure

  // Positions are on the take's own clock. After an extension at the start, its parent's begins later.
  // In an extension the parent has nothing to play, so the position is held for the switch back.
  const held = new WeakMap();
  const position = (player) => held.get(player)?.seconds ?? activeAudio(player).currentTime + Number(activeAudio(player).dataset.offset);

  function seek(player, seconds) {
    held.delete(player);
    activeAudio(player).currentTime = Math.max(seconds - activeAudio(player).dataset.offset, 0);
    show(player);
  }

  function loopedSpan(player) {
    const { start, end } = player.dataset;
    return start !== undefined && player.querySelector(".loop[aria-pressed=true]") ? [Number(start), Number(end)] : null;
  }

  function keepInLoop(player) {
    const span = loopedSpan(player);
    if (span && (position(player) >= span[1] || position(player) < span[0] - 0.1)) seek(player, span[0]);
  }

  function show(player) {
    const audio = activeAudio(player);
    const length = Number(player.dataset.seconds);
    const now = audio.ended && !held.has(player) ? 0 : position(player);
    player.classList.toggle("playing", !audio.paused);
    player.style.setProperty("--played", `${(100 * now) / length}%`);
    player.querySelector(".play").ariaLabel = audio.paused ? "Play" : "Pause";
    Object.assign(player.querySelector("input"), { value: now, ariaValueText: `${clock(now)} of ${clock(length)}` });
    player.querySelector(".clock").textContent = clock(now || Math.max(Math.round(length), 1));
    lightSungLine(player, audio.paused && !now ? -1 : now);
  }

  function lightSungLine(player, now) {
    for (const line of player.querySelectorAll(".lyric-lines li")) {
      const isSung = now >= line.dataset.start && now < line.dataset.end;
      // Only the list scrolls, and only when the line changes, so that the page stays where the user left it.
      if (isSung && !line.ariaCurrent) line.parentElement.scrollTop = line.offsetTop - line.offsetHeight;
      line.ariaCurrent = isSung ? "true" : null;
    }
  }

  function switchSide(player, side) {
    const from = activeAudio(player);
    const to = player.querySelectorAll("audio")[side];
    const now = position(player);
    const playing = held.get(player)?.playing ?? !from.paused;
    from.pause();
    from.classList.remove("heard");
    to.classList.add("heard");
    for (const button of player.querySelectorAll("[data-side]")) button.ariaPressed = button.dataset.side === side;
    seek(player, now);
    const own = now - to.dataset.offset;
    if (own < 0 || own > to.dataset.seconds) held.set(player, { seconds: now, playing });
    else if (playing) play(to);
    show(player);
  }

  // Media events do not bubble, so they are caught in the capture phase.
  function onMedia(name, handle) {
    document.addEventListener(name, (event) => findPlayer(event) && handle(findPlayer(event), event.target), true);
  }

  for (const name of ["play", "pause", "timeupdate", "ended"]) onMedia(name, show);
  let lastPlayed; // only one plays at a time
  onMedia("play", (player, audio) => {
    lastPlayed = player;
    held.delete(player);
    document.querySelectorAll("audio").forEach((other) => other !== audio && other.pause());
    player.querySelectorAll("audio").forEach((side) => (side.preload = "auto")); // so that switching has no gap
  });
  onMedia("ended", (player, audio) => {
    if (!loopedSpan(player)) return;
    seek(player, loopedSpan(player)[0]);
    play(audio);
  });
  onMedia("error", (player, audio) => {
    audio.pause();
    player.classList.remove("playing");
    player.querySelector(".clock").textContent = "Cannot play";
  });
  setInterval(() => lastPlayed?.matches(".playing") && keepInLoop(lastPlayed), LOOP_CHECK_MS);

  document.addEventListener("click", (event) => {
    const player = findPlayer(event);
    const button = event.target;
    if (!player) return;
    if (button.matches(".lyric-lines li")) seek(player, Number(button.dataset.start) + FINE_STEP_S / 10);
    if (button.matches("[data-side]")) switchSide(player, button.dataset.side);
    if (button.matches(".loop")) button.ariaPressed = button.ariaPressed !== "true";
    if (button.matches(".play") && !activeAudio(player).paused) activeAudio(player).pause();
    else if (button.matches(".play, .loop[aria-pressed=true]")) {
      keepInLoop(player);
      play(activeAudio(player));
    }
  });

  // The browser's own step is a hundredth of the whole, which is minutes of a book.
  document.addEventListener("keydown", (event) => {
    const player = findPlayer(event);
    const direction = ARROWS[event.key];
    if (!player || !event.target.matches("input") || event.altKey || event.metaKey) return;
    if (direction) seek(player, Math.min(position(player) + direction * (event.shiftKey ? FINE_STEP_S : STEP_S), player.dataset.seconds));
    else if (event.key === " ") player.querySelector(".play").click();
    else return;
    event.preventDefault();
  });
  document.addEventListener("input", (event) => findPlayer(event) && seek(findPlayer(event), event.target.valueAsNumber));
})();
