// From a narration's text to its sound, and from an edited passage to its feed (see studio/ui/widgets/narration_feed.py).
(() => {
  const LEAD_S = 0.1;
  const soundOf = (node) => document.getElementById(`sound-${node.closest("[data-narration]").dataset.narration}`);

  // On the way down, so that the button has its subject before the feed reads it.
  document.addEventListener("click", ({ target }) => {
    if (target.matches?.("[data-seek]")) {
      const audio = soundOf(target).querySelector("audio");
      audio.currentTime = Math.max(target.dataset.seek - LEAD_S, 0);
      audio.play().catch(() => {}); // the player says so
    } else if (target.matches?.("[data-action=fix]")) {
      const passage = target.closest(".passage");
      const { version, audio } = soundOf(target).dataset;
      const words = passage.querySelector("textarea").value;
      target.dataset.subject = JSON.stringify([version, audio, passage.dataset.number, words]);
      target.closest("details").open = false;
    }
  }, true);
})();
