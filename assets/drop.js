// A file dropped anywhere goes to an upload button. Sound becomes the source or the voice, if it is dropped there.
(() => {
  const carriesFiles = (event) => event.dataTransfer?.types.includes("Files");

  function inputOf(id) {
    const button = document.getElementById(id);
    for (let node = button; node; node = node.previousElementSibling) if (node.type === "file") return node;
    return null;
  }

  window.uploadTo = (id, file) => {
    const [input, one] = [inputOf(id), new DataTransfer()];
    one.items.add(file);
    input.files = one.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  };

  // For studio/ui/widgets/uploads.py.
  document.addEventListener("change", ({ target }) => target.files?.length && (window.chosenFileName = target.files[0].name), true);

  document.addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    const [file] = event.dataTransfer.files;
    if (!file) return;
    const isSound = !/\.(json|safetensors|txt|md|markdown|epub|srt|vtt)$/i.test(file.name);
    if (isSound && event.target.closest?.("#source-panel")) uploadTo("open-source", file);
    else uploadTo(isSound && document.getElementById("open-voice")?.offsetParent ? "open-voice" : "open-anything", file);
  });
})();
