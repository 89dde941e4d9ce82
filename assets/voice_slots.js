// Opens the voice picker for the button that was pressed, and reports the choice (see studio/ui/widgets/voice_picker.py).
// Gradio supplies `element` and `trigger`.
element.addEventListener("click", async ({ target }) => {
  const slot = target.closest("[data-slot]")?.dataset;
  if (!slot) return;
  const key = slot.slot; // the button may be redrawn for another speaker while the dialog is open
  const voice = await chooseVoice(slot);
  if (voice !== null) trigger("select", { key, voice });
});
