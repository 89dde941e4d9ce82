// Keeping the user's place when a button's effect is somewhere else on the page.
(() => {
  const ROOM_PX = 120; // for a job's card

  // For studio/ui/feed.py.
  window.showFeed = (id) => {
    const feed = document.getElementById(id);
    const { top } = feed.getBoundingClientRect();
    if (top < 0 || top > innerHeight - ROOM_PX) scrollBy({ top: top - innerHeight / 3, behavior: "smooth" });
  };

  // A card's button that opens another tab is hidden with its own, and the keyboard's place would go with it.
  window.followToTab = () => requestAnimationFrame(() => {
    if (!document.activeElement.offsetParent) document.querySelector("[role=tab][aria-selected=true]").focus();
  });
})();
