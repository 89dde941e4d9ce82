// Hands a file that is dropped anywhere to an upload button.
// Audio becomes the source if it is dropped on the source panel, or the voice if the Voice cloning tab is open.
// On the Transcribe tab it is transcribed. While the Export dialog is open, the file is its cover picture.
(() => {
  const carriesFiles = (event) => event.dataTransfer?.types.includes("Files");

  function findFileInput(id) {
    const button = document.getElementById(id);
    for (let node = button; node; node = node.previousElementSibling) if (node.type === "file") return node;
    return null;
  }

  window.uploadTo = (id, file) => {
    const input = findFileInput(id);
    const transfer = new DataTransfer();
    transfer.items.add(file);
    input.files = transfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  };

  // Gradio strips characters from a file's name, so the real one is kept for `on_upload` in studio/ui/events.py.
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
    if (document.getElementById("export")) return setExportPicture(event.dataTransfer.files);
    const isAudio = !/\.(json|safetensors|txt|md|markdown|epub|pdf|docx|x?html?|zip|srt|vtt|ass|ssa)$/i.test(file.name);
    const sourcePanel = event.target.closest?.(".source-panel");
    if (isAudio && sourcePanel) uploadTo(`${sourcePanel.id}-open`, file);
    else if (isAudio && document.getElementById("open-voice")?.offsetParent) uploadTo("open-voice", file);
    else if (isAudio && document.getElementById("open-speech")?.offsetParent) uploadTo("open-speech", file);
    else uploadTo("open-anything", file);
  });
})();
