// This client speaks text in one voice through the WebSocket at /v1/audio/stream, and plays the audio.
// It connects when it is first needed, and again whenever the connection is lost.
class SpeechClient {
  static RETRY_MS = 2000;
  static MAX_MESSAGE_CHARS = 2000;
  static MAX_PASSAGE_S = 15; // the studio cuts a longer sentence
  static SENTENCE_BREAK = /(?<=\p{Ll}{3}[.!?]["'”’)]*\s|[。！？\n])/u;

  status = ""; // what the model is doing, until it is ready
  ready = false;
  lost = false;
  failure = "";
  warnings = new Set();
  rtf = null;
  measured = false; // whether `rtf` is more than the studio's guess
  firstSoundS = null;
  spoke = false; // whether audio has arrived since the console last reset this
  playout = null;
  #start;
  #sendsPassages;
  #onChange;
  #socket = null;
  #context = null;
  #outbox = [];
  #retry;
  #turnOpen = false;
  #turnsEnding = 0;
  #interruptions = 0; // until the server acknowledges these, what arrives belongs to the old turn
  #earlyTexts = []; // what was requested before the sample rate was known
  #request = null; // when speech was last requested in silence; later words move the time until `isFinal`

  // `sendsPassages` tells whether the model makes a sentence whole before it sends any of it.
  constructor(start, sendsPassages, onChange) {
    this.#sendsPassages = sendsPassages;
    this.#start = { type: "start", ...start };
    this.#onChange = onChange;
  }

  get working() {
    return this.#turnOpen || this.#turnsEnding > 0;
  }

  // Tells whether the studio may still add sound to the session.
  get recording() {
    return !this.lost && (this.working || this.#interruptions > 0);
  }

  get busy() {
    return this.working || this.playout?.aheadS > 0;
  }

  warmUp() {
    if (!this.#socket) this.#connect();
    else if (this.ready && !this.busy) this.#send(this.#start); // the model may have been unloaded for another
  }

  say(text) {
    if (!(this.#turnOpen ? text : text.trim())) return;
    if (!this.busy) this.warnings.clear();
    this.failure = "";
    this.#turnOpen = true;
    this.#context?.resume();
    if (this.playout) this.#expect(text);
    else this.#earlyTexts.push(text);
    this.#noteRequest(false);
    const characters = [...text.toWellFormed()];
    while (characters.length) this.#send({ type: "text", text: characters.splice(0, SpeechClient.MAX_MESSAGE_CHARS).join("") });
  }

  flush() {
    if (!this.#turnOpen) return;
    this.#noteRequest(true);
    this.#send({ type: "flush" });
  }

  end() {
    if (!this.#turnOpen) return;
    this.#noteRequest(true);
    this.#turnOpen = false;
    this.#turnsEnding += 1;
    this.#send({ type: "end" });
  }

  stop() {
    this.playout?.stop();
    this.#abandonTurns();
    this.#onChange();
  }

  close() {
    this.#disconnect();
    this.playout?.stop();
    setTimeout(() => this.#context?.close(), 100); // after the fade
  }

  #speakingS(text) {
    return Typing.speakingS(text) / (this.#start.options.speed ?? 1);
  }

  #expect(text) {
    this.playout.expect(this.#speakingS(text));
    if (!this.#sendsPassages) return;
    const lengthsS = text.split(SpeechClient.SENTENCE_BREAK).map((sentence) => this.#speakingS(sentence));
    this.playout.expectPassages(lengthsS.map((seconds) => Math.min(seconds, SpeechClient.MAX_PASSAGE_S)));
  }

  #noteRequest(isFinal) {
    const silent = !this.playout?.aheadS && !this.playout?.bufferedS;
    if (silent && !this.#request?.isFinal && (!isFinal || this.#request)) this.#request = { at: performance.now(), isFinal };
  }

  #abandonTurns() {
    if (this.working && this.#socket?.readyState === WebSocket.OPEN) {
      this.#interruptions += 1;
      this.#send({ type: "interrupt" });
    }
    this.#forgetTurns();
  }

  #forgetTurns() {
    this.#outbox = [];
    this.#turnOpen = false;
    this.#turnsEnding = 0;
    this.#earlyTexts = [];
    this.#request = null;
  }

  #send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
    else this.#outbox.push(message);
    if (!this.#socket) this.#connect();
    this.#onChange();
  }

  #connect() {
    clearTimeout(this.#retry);
    const socket = (this.#socket = new WebSocket(new URL("v1/audio/stream", location.href).href.replace(/^http/, "ws")));
    let opened = false;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      opened = true;
      this.lost = false;
      for (const message of [this.#start, ...this.#outbox.splice(0)]) this.#send(message);
    };
    socket.onmessage = ({ data }) => {
      this.#onMessage(typeof data === "string" ? JSON.parse(data) : { type: "audio", data });
      this.#onChange();
    };
    socket.onclose = () => this.#onConnectionLost(opened);
    this.status = "Connecting";
  }

  #disconnect() {
    clearTimeout(this.#retry);
    if (this.#socket) this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket?.close();
    this.#socket = null;
    this.status = "";
    this.#interruptions = 0;
    this.ready = false;
  }

  // Words that were never sent are kept for the next connection.
  #onConnectionLost(wordsWereSent) {
    this.#disconnect();
    if (wordsWereSent) {
      if (this.working) this.failure ||= "The connection broke before everything was said; press Play to hear it all.";
      this.playout?.finish();
      this.#forgetTurns();
    }
    this.lost = true;
    this.#retry = setTimeout(() => this.#connect(), SpeechClient.RETRY_MS);
    this.#onChange();
  }

  #onMessage(message) {
    if (this.#interruptions && ["audio", "progress", "done"].includes(message.type)) return;
    switch (message.type) {
      case "audio":
        this.status = "";
        this.spoke = true;
        return this.playout.push(new Int16Array(message.data));
      case "status":
        return (this.status = message.message);
      case "ready":
        return this.#onReady(message);
      case "progress":
        return this.#noteSpeed(message);
      case "warning":
        return this.warnings.add(message.message);
      case "done":
        return this.#finishTurn(message);
      case "interrupted":
        return (this.#interruptions = Math.max(this.#interruptions - 1, 0));
      case "error":
        return this.#onError(message);
    }
  }

  #onReady({ rate, expected_rtf }) {
    if (this.#context?.sampleRate !== rate) {
      this.#context?.close();
      this.#context = new AudioContext({ sampleRate: rate });
      this.playout = new Playout(this.#context, (inS) => this.#noteFirstSound(inS));
      for (const text of this.#earlyTexts.splice(0)) this.#expect(text);
    }
    if (!this.measured) this.rtf = this.playout.rtf = expected_rtf;
    this.ready = true;
    this.status = "";
  }

  #noteFirstSound(inS) {
    if (this.#request) this.firstSoundS = (performance.now() - this.#request.at) / 1000 + inS + (this.#context.outputLatency ?? 0);
    this.#request = null;
  }

  #noteSpeed({ seconds, rtf }) {
    if (!seconds || !rtf) return;
    this.rtf = this.playout.rtf = rtf;
    this.measured = true;
  }

  #finishTurn(stats) {
    this.#noteSpeed(stats);
    this.status = "";
    this.#turnsEnding = Math.max(this.#turnsEnding - 1, 0);
    if (this.working) return;
    this.playout?.finish();
    this.#request = null;
  }

  #onError({ message }) {
    this.failure = message;
    this.status = "";
    if (!this.ready) this.#disconnect(); // so that the next words try again from the start
    this.playout?.finish();
    this.#abandonTurns();
  }
}
