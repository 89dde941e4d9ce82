// Handles the buttons in a list of replaced texts (see studio/ui/widgets/replaced_texts.py).
// Gradio supplies `element` and `trigger`.
element.addEventListener("click", ({ target }) => {
  const { action, index } = target.dataset;
  if (action === "use" || (action && confirm("Discard this text for good?"))) trigger("select", { action, index });
});
