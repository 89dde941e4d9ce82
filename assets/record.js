// Records from the microphone, and hands the result to the voice's upload button. Gradio supplies `element`.
const MAX_RECORDING_S = 120;
// The browser's filters are made for calls, and would change the voice.
const UNPROCESSED = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };
const button = element.querySelector("button");
const failure = element.querySelector(".notice");
let recorder = null;

function show(seconds) {
  button.ariaPressed = seconds !== null;
  button.textContent = seconds === null ? "Record" : `Stop recording (${seconds} s)`;
}

async function record() {
  const microphone = await navigator.mediaDevices.getUserMedia(UNPROCESSED);
  let seconds = 0;
  const clock = setInterval(() => (++seconds < MAX_RECORDING_S ? show(seconds) : recorder.stop()), 1000);
  recorder = new MediaRecorder(microphone);
  recorder.ondataavailable = ({ data }) => {
    clearInterval(clock);
    microphone.getTracks().forEach((track) => track.stop());
    recorder = null;
    show(null);
    window.uploadTo("open-voice", new File([data], "My recording"));
  };
  recorder.start();
  show(0);
}

button.addEventListener("click", async () => {
  if (recorder) return recorder.stop();
  button.disabled = failure.hidden = true;
  await record().catch(() => {
    failure.textContent = "The browser gave no microphone; allow this page to use it, or upload a recording.";
    failure.hidden = false;
  });
  button.disabled = false;
  button.focus();
});
