// Plays a narration from the passage or chapter that was clicked, and hands an edited passage to the feed
// (see studio/ui/widgets/narration_feed.py).
(() => {
  const LEAD_S = 0.1;
  const findPlayer = (node) => document.getElementById(`sound-${node.closest("[data-narration]").dataset.narration}`);

  // This listens in the capture phase, so that the button has its subject before the feed reads it.
  document.addEventListener("click", ({ target }) => {
    if (target.matches?.("[data-seek]")) {
      const audio = findPlayer(target).querySelector("audio");
      audio.currentTime = Math.max(target.dataset.seek - LEAD_S, 0);
      audio.play().catch(() => {}); // the player shows the error
    } else if (target.matches?.("[data-action=fix]")) {
      const passage = target.closest(".passage");
      const { version, audio } = findPlayer(target).dataset;
      const words = passage.querySelector("textarea").value;
      target.dataset.subject = JSON.stringify([version, audio, passage.dataset.number, words]);
      target.closest("details").open = false;
    }
  }, true);
})();
