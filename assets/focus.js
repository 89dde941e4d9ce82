// Keeping the user's place, where a button's effect is somewhere else on the page or a key leaves a control.
(() => {
  const ROOM_PX = 120; // for a job's card

  // For studio/ui/widgets/feed.py.
  window.showFeed = (id) => {
    const feed = document.getElementById(id);
    const { top } = feed.getBoundingClientRect();
    if (top < 0 || top > innerHeight - ROOM_PX) scrollBy({ top: top - innerHeight / 3, behavior: "smooth" });
  };

  // A card's button that opens another tab is hidden with its own, and the keyboard's place would go with it.
  window.followToTab = () => requestAnimationFrame(() => {
    if (!document.activeElement.offsetParent) document.querySelector("[role=tab][aria-selected=true]").focus();
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Tab" || event.target.role !== "combobox") return;
    event.stopPropagation(); // a dropdown answers any key by opening its list a frame later, and it would stay open
    document.querySelectorAll("[role=listbox]").forEach((list) => (list.tabIndex = -1)); // one that scrolls takes the focus
  }, true);
})();
