// One voice on /v1/audio/stream, played aloud. It connects when first needed, and again whenever the line is lost.
class Speaker {
  static RETRY_MS = 2000;
  static PIECE = 2000; // characters in a message

  status = ""; // what the model is doing, until it is ready
  ready = false;
  lost = false;
  failure = "";
  warnings = new Set();
  rtf = null;
  measured = false; // whether `rtf` is more than the studio's guess
  firstSoundS = null;
  spoke = false; // since its owner last reset this
  playout = null;
  #start;
  #onChange;
  #socket = null;
  #context = null;
  #outbox = [];
  #retry;
  #turnOpen = false;
  #turnsEnding = 0;
  #interruptions = 0; // not yet acknowledged; until they are, what arrives is of the old turn
  #earlyS = 0; // of speech that was asked for before the rate was known
  #asked = null; // when sound was last asked for in silence, and whether later words leave that as it is

  constructor(start, onChange) {
    this.#start = { type: "start", ...start };
    this.#onChange = onChange;
  }

  get working() {
    return this.#turnOpen || this.#turnsEnding > 0;
  }

  // Whether the studio may still add sound to the session.
  get recording() {
    return !this.lost && (this.working || this.#interruptions > 0);
  }

  get busy() {
    return this.working || this.playout?.aheadS > 0;
  }

  warm() {
    if (!this.#socket) this.#connect();
    else if (this.ready && !this.busy) this.#send(this.#start); // another model may have taken its place
  }

  say(text) {
    if (!(this.#turnOpen ? text : text.trim())) return;
    if (!this.busy) this.warnings.clear();
    this.failure = "";
    this.#turnOpen = true;
    this.#context?.resume();
    if (this.playout) this.playout.expect(this.#speakingS(text));
    else this.#earlyS += this.#speakingS(text);
    this.#noteAsking(false);
    const letters = [...text.toWellFormed()];
    while (letters.length) this.#send({ type: "text", text: letters.splice(0, Speaker.PIECE).join("") });
  }

  flush() {
    if (!this.#turnOpen) return;
    this.#noteAsking(true);
    this.#send({ type: "flush" });
  }

  end() {
    if (!this.#turnOpen) return;
    this.#noteAsking(true);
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

  #noteAsking(firm) {
    const silent = !this.playout?.aheadS && !this.playout?.heldS;
    if (silent && !this.#asked?.firm && (!firm || this.#asked)) this.#asked = { at: performance.now(), firm };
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
    this.#turnsEnding = this.#earlyS = 0;
    this.#asked = null;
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
      this.#hear(typeof data === "string" ? JSON.parse(data) : { type: "audio", data });
      this.#onChange();
    };
    socket.onclose = () => this.#lose(opened);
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

  // Words that never left are kept for the next connection.
  #lose(wordsWereSent) {
    this.#disconnect();
    if (wordsWereSent) {
      if (this.working) this.failure ||= "The connection broke before everything was said; press Play to hear it all.";
      this.playout?.finish();
      this.#forgetTurns();
    }
    this.lost = true;
    this.#retry = setTimeout(() => this.#connect(), Speaker.RETRY_MS);
    this.#onChange();
  }

  #hear(message) {
    if (this.#interruptions && ["audio", "progress", "done"].includes(message.type)) return;
    switch (message.type) {
      case "audio":
        this.status = "";
        this.spoke = true;
        return this.playout.push(new Int16Array(message.data));
      case "status":
        return (this.status = message.message);
      case "ready":
        return this.#prepare(message);
      case "progress":
        return this.#notePace(message);
      case "warning":
        return this.warnings.add(message.message);
      case "done":
        return this.#finishTurn(message);
      case "interrupted":
        return (this.#interruptions = Math.max(this.#interruptions - 1, 0));
      case "error":
        return this.#fail(message);
    }
  }

  #prepare({ rate, expected_rtf }) {
    if (this.#context?.sampleRate !== rate) {
      this.#context?.close();
      this.#context = new AudioContext({ sampleRate: rate });
      this.playout = new Playout(this.#context, (inS) => this.#noteSound(inS));
      this.playout.expect(this.#earlyS);
    }
    if (!this.measured) this.rtf = this.playout.rtf = expected_rtf;
    this.ready = true;
    this.status = "";
  }

  #noteSound(inS) {
    if (this.#asked) this.firstSoundS = (performance.now() - this.#asked.at) / 1000 + inS + (this.#context.outputLatency ?? 0);
    this.#asked = null;
  }

  #notePace({ seconds, rtf }) {
    if (!seconds || !rtf) return;
    this.rtf = this.playout.rtf = rtf;
    this.measured = true;
  }

  #finishTurn(figures) {
    this.#notePace(figures);
    this.status = "";
    this.#turnsEnding = Math.max(this.#turnsEnding - 1, 0);
    if (this.working) return;
    this.playout?.finish();
    this.#asked = null;
  }

  #fail({ message }) {
    this.failure = message;
    this.status = "";
    if (!this.ready) this.#disconnect(); // so that the next words try again from the start
    this.playout?.finish();
    this.#abandonTurns();
  }
}
