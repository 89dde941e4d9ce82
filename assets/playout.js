// This jitter buffer schedules arriving PCM on an audio context of the stream's own rate.
// It uses the context's clock, and no timer.
// A run is sound that plays without a break: its chunks abut to the sample, and only its two ends are faded.
class Playout {
  static MIN_LEAD_S = 0.04;
  static MAX_LEAD_S = 2;
  static FADE_S = 0.005;
  static RENDER_AHEAD_S = 0.015; // the audio thread may already have rendered this far ahead
  static SAFETY_FACTOR = 1.25; // the length of the audio still to come is only an estimate

  rtf = 0; // the real-time factor: seconds of work for a second of audio
  leadS = Playout.MIN_LEAD_S;
  stalls = 0;
  #context;
  #onRun;
  #run = null;
  #buffers = [];
  #pendingS = 0; // seconds of audio that were requested and have not arrived
  #passagesS = []; // the same seconds by passage, if the model sends each passage whole
  #longestBurstS = 0;
  #burst = { at: -1, seconds: 0 };
  #receivedSinceRequest = false; // if so, a gap is the model's fault and not a pause in typing
  #stalled = false;

  // `onRun` is told how many seconds from now a run begins.
  constructor(context, onRun = () => {}) {
    this.#context = context;
    this.#onRun = onRun;
  }

  get bufferedS() {
    return this.#buffers.reduce((seconds, buffer) => seconds + buffer.duration, 0);
  }

  get aheadS() {
    return this.#run ? Math.max(this.#run.end / this.#context.sampleRate - this.#context.currentTime, 0) : 0;
  }

  // Returns the seconds to buffer so that playback never catches up with a model that is slower than real time.
  get neededS() {
    if (this.rtf <= 1) return 0;
    return Playout.SAFETY_FACTOR * (this.#pendingS * (this.rtf - 1) + Math.min(this.#pendingS, this.#longestBurstS));
  }

  // Returns how late to begin, so that a short opening does not run out while a long passage is being made.
  get #headStartS() {
    let [workS, soundS, lateS] = [0, this.bufferedS, 0];
    for (const seconds of this.rtf <= 1 ? this.#passagesS : []) {
      workS += Math.min(Playout.SAFETY_FACTOR * this.rtf, 1) * seconds;
      lateS = Math.max(lateS, workS - soundS);
      soundS += seconds;
    }
    return lateS;
  }

  expectPassages(lengthsS) {
    this.#passagesS = this.#passagesS.concat(lengthsS);
  }

  expect(seconds) {
    this.#pendingS += seconds;
    this.#receivedSinceRequest = false;
  }

  // Takes 16-bit samples, with the channels interleaved.
  push(pcm, channels = 1) {
    if (!pcm.length) return;
    const buffer = this.#context.createBuffer(channels, pcm.length / channels, this.#context.sampleRate);
    for (let channel = 0; channel < channels; channel++) {
      const samples = buffer.getChannelData(channel);
      for (let frame = 0; frame < samples.length; frame++) samples[frame] = pcm[frame * channels + channel] / 32768;
    }
    if (this.#receivedSinceRequest && !this.#buffers.length && !this.#canJoin()) this.#noteStall();
    this.#noteArrival(buffer.duration);
    this.#buffers.push(buffer);
    if (this.#canJoin() || this.bufferedS >= this.neededS) this.#release();
  }

  // Plays whatever is buffered, since nothing more is coming.
  finish() {
    this.#release();
    if (!this.#stalled) this.leadS = Math.max(this.leadS / 2, Playout.MIN_LEAD_S);
    this.#endTurn();
  }

  stop() {
    const now = this.#context.currentTime;
    this.#run?.mute.gain.setTargetAtTime(0, now, Playout.FADE_S);
    this.#run?.sources.forEach((source) => source.stop(now + 10 * Playout.FADE_S));
    this.#run = null;
    this.#buffers = [];
    this.#endTurn();
  }

  #endTurn() {
    this.#pendingS = this.#longestBurstS = 0;
    this.#passagesS = [];
    this.#receivedSinceRequest = this.#stalled = false;
  }

  #noteArrival(seconds) {
    const now = this.#context.currentTime;
    const together = now - this.#burst.at < Playout.MIN_LEAD_S;
    this.#burst = { at: now, seconds: seconds + (together ? this.#burst.seconds : 0) };
    this.#longestBurstS = Math.max(this.#longestBurstS, this.#burst.seconds);
    this.#pendingS = Math.max(this.#pendingS - seconds, 0);
    while (this.#passagesS[0] <= seconds) seconds -= this.#passagesS.shift();
    if (this.#passagesS.length) this.#passagesS[0] -= seconds;
    this.#receivedSinceRequest = true;
  }

  #noteStall() {
    const lateS = this.#context.currentTime - this.#run.end / this.#context.sampleRate;
    this.leadS = Math.min(2 * this.leadS + Math.max(lateS, 0), Playout.MAX_LEAD_S);
    this.#stalled = true;
    this.stalls += 1;
  }

  #canJoin() {
    return this.aheadS > Playout.RENDER_AHEAD_S + Playout.FADE_S;
  }

  #release() {
    if (!this.#buffers.length) return;
    if (!this.#canJoin()) this.#beginRun();
    const { fade } = this.#run;
    const rate = this.#context.sampleRate;
    if (this.#run.sources.size) fade.gain.cancelScheduledValues(this.#run.end / rate - Playout.FADE_S);
    for (const buffer of this.#buffers.splice(0)) this.#append(buffer);
    // Fade out in case nothing follows in time. The next chunk cancels the fade.
    fade.gain.setValueAtTime(1, this.#run.end / rate - Playout.FADE_S);
    fade.gain.linearRampToValueAtTime(0, this.#run.end / rate);
  }

  #beginRun() {
    const context = this.#context;
    const leadS = Math.max(this.leadS, this.#headStartS);
    const start = Math.ceil((context.currentTime + leadS) * context.sampleRate);
    const fade = new GainNode(context, { gain: 0 });
    const mute = new GainNode(context);
    fade.connect(mute).connect(context.destination);
    fade.gain.setValueAtTime(0, start / context.sampleRate);
    fade.gain.linearRampToValueAtTime(1, start / context.sampleRate + Playout.FADE_S);
    this.#run = { fade, mute, end: start, sources: new Set() }; // `end` counts samples, so no error builds up
    this.#onRun(leadS);
  }

  #append(buffer) {
    const { fade, sources, end } = this.#run;
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.onended = () => sources.delete(source);
    source.connect(fade);
    source.start(end / this.#context.sampleRate);
    sources.add(source);
    this.#run.end += buffer.length;
  }
}
