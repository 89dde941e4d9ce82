// Gives this browser tab an id that lasts over a reload, and shows the page once its forms are restored (see forms.js).
(() => {
  const [ID, TAB] = ["tonewright-window", "tonewright-tab"];
  const openTab = () => document.querySelector("[role=tab][aria-selected=true]");

  // The id is in storage only between two loads, so a duplicated tab gets one of its own.
  window.WINDOW_ID = sessionStorage.getItem(ID) ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  sessionStorage.removeItem(ID);
  addEventListener("pagehide", () => {
    sessionStorage.setItem(ID, WINDOW_ID);
    if (openTab()) sessionStorage.setItem(TAB, openTab().dataset.tabId);
  });

  window.showForms = () => {
    if (document.body.classList.contains("restored")) return;
    const tabs = [...document.querySelectorAll("[role=tab]")];
    tabs.find((tab) => tab.dataset.tabId === sessionStorage.getItem(TAB))?.click();
    document.body.classList.add("restored");
  };
})();
