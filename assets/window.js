// Gives this browser tab an id that lasts over a reload, and shows the page once its forms are restored (see forms.js).
(() => {
  const WINDOW_KEY = "tonewright-window";
  const TAB_KEY = "tonewright-tab";
  const openTab = () => document.querySelector("[role=tab][aria-selected=true]");

  // The id is in storage only between two loads, so a duplicated tab gets one of its own.
  window.WINDOW_ID = sessionStorage.getItem(WINDOW_KEY) ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  sessionStorage.removeItem(WINDOW_KEY);
  addEventListener("pagehide", () => {
    sessionStorage.setItem(WINDOW_KEY, WINDOW_ID);
    if (openTab()) sessionStorage.setItem(TAB_KEY, openTab().dataset.tabId);
  });

  window.showForms = () => {
    if (document.body.classList.contains("restored")) return;
    const tabs = [...document.querySelectorAll("[role=tab]")];
    tabs.find((tab) => tab.dataset.tabId === sessionStorage.getItem(TAB_KEY))?.click();
    document.body.classList.add("restored");
  };
})();
