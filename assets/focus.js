// Moves the scroll position and the keyboard focus when a button takes effect elsewhere on the page.
(() => {
  const JOB_CARD_HEIGHT_PX = 120;

  // Scrolls a feed into view, unless it is there already (see studio/ui/widgets/feed.py).
  window.showFeed = (id) => {
    const feed = document.getElementById(id);
    const { top } = feed.getBoundingClientRect();
    if (top < 0 || top > innerHeight - JOB_CARD_HEIGHT_PX) scrollBy({ top: top - innerHeight / 3, behavior: "smooth" });
  };

  // A button that opens another tab is hidden along with its own tab, so the focus moves to the new tab's label.
  window.followToTab = () => requestAnimationFrame(() => {
    if (!document.activeElement.offsetParent) document.querySelector("[role=tab][aria-selected=true]").focus();
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Tab" || event.target.role !== "combobox") return;
    event.stopPropagation(); // a dropdown answers any key by opening its list a frame later, and it would stay open
    document.querySelectorAll("[role=listbox]").forEach((list) => (list.tabIndex = -1)); // a list that scrolls would take the focus
  }, true);
})();
