// Plays a song from its job's card while the rest is being decoded, and then hands over to the finished take's player
// (see studio/server/preview_routes.py). One song plays at a time.
(() => {
  const POLL_MS = 250;
  const MAX_SEARCHES = 40; // for the finished take's card, which may have been deleted at once
  const FADE_MS = 100; // the context stays open this long, for the playout to fade out
  const STARTERS = ".make .primary, [data-action=finish]";
  const offered = new Set(); // the jobs that have had their chance to start by themselves
  let startsByItself = false; // from a press that makes takes, until the user pauses one or reloads
  let current = null;

  class Preview {
    #cards;
    #context = null;
    #playout = null;
    #nextPiece = 0;
    #startS = 0;
    #totalS = 0;
    #receivedS = 0;
    #takeId = null;
    #closed = false;
    paused = false;

    constructor(control) {
      this.jobId = control.dataset.job;
      this.#cards = control.closest(".cards");
      this.#run().catch(() => {}).finally(() => this.close()); // a lost connection ends it, and the feed says so
    }

    // The position on the finished take's clock.
    get positionS() {
      const waitingS = this.#playout ? this.#playout.aheadS + this.#playout.bufferedS : 0;
      return Math.max(this.#startS + Math.max(this.#receivedS - waitingS, 0), 0);
    }

    get isBuffering() {
      return !this.paused && !this.#playout?.aheadS && !this.#hasAll;
    }

    get #hasAll() {
      return this.#totalS > 0 && this.#receivedS > this.#totalS - 0.001;
    }

    setPaused(paused) {
      this.paused = paused;
      if (paused) this.#context?.suspend();
      else this.#context?.resume();
    }

    close() {
      if (this.#closed) return;
      this.#closed = true;
      this.#playout?.stop();
      setTimeout(() => this.#context?.close(), FADE_MS);
      if (current === this) current = null;
      show();
    }

    async #run() {
      let searches = 0;
      while (!this.#closed) {
        if (!this.#takeId && (await this.#fetchMore())) continue;
        if (this.#takeId) {
          const audio = this.#findTake();
          if (audio) return this.#handOver(audio);
          if (++searches > MAX_SEARCHES) return;
          this.#cards.dispatchEvent(new Event("outdated"));
        }
        show();
        await new Promise((resume) => setTimeout(resume, POLL_MS));
      }
    }

    // Returns whether any sound came.
    async #fetchMore() {
      const answer = await fetch(`page/jobs/${this.jobId}/preview?piece=${this.#nextPiece}`);
      if (!answer.ok) throw new Error("The job was stopped, or failed.");
      const pcm = new Int16Array(await answer.arrayBuffer());
      const header = (name) => Number(answer.headers.get(name));
      this.#takeId = answer.headers.get("Take-Id");
      if (this.#takeId) this.#playout?.finish();
      if (this.#closed || !pcm.length) return false;
      if (!this.#context) {
        this.#context = new AudioContext({ sampleRate: header("Sample-Rate"), latencyHint: "playback" });
        this.#playout = new Playout(this.#context);
        this.#playout.leadS = POLL_MS / 1000;
        this.#startS = header("Start-Seconds");
        this.#totalS = header("Total-Seconds");
        this.#playout.expect(this.#totalS);
        this.setPaused(this.paused);
      }
      this.#playout.rtf = header("Real-Time-Factor");
      this.#playout.push(pcm, header("Channels"));
      this.#nextPiece = header("Next-Piece");
      this.#receivedS += pcm.length / header("Channels") / header("Sample-Rate");
      return true;
    }

    // Several feeds may list the take, and the one in view is best.
    #findTake() {
      const selector = `audio.heard[src="page/takes/${this.#takeId}/audio"]`;
      const inView = [...document.querySelectorAll(`.cards ${selector}`)].find((audio) => audio.parentElement.offsetParent);
      return inView ?? this.#cards.querySelector(selector);
    }

    // The take is loaded at the playhead first, so that it can start at once from wherever the preview has got to.
    async #handOver(audio) {
      this.takeAudio = audio;
      if (!audio.paused) return;
      await new Promise((resolve, reject) => {
        audio.addEventListener("canplay", resolve, { once: true });
        audio.addEventListener("error", reject, { once: true });
        audio.preload = "auto";
        audio.load();
        audio.currentTime = this.positionS;
      });
      if (this.#closed || !audio.paused || this.positionS > audio.duration - 0.05) return;
      audio.currentTime = this.positionS;
      if (!this.paused) await audio.play();
    }
  }

  function start(control) {
    current?.close();
    current = new Preview(control);
  }

  function show() {
    for (const control of document.querySelectorAll(".preview-player")) {
      const preview = current?.jobId === control.dataset.job ? current : null;
      const isPlaying = Boolean(preview && !preview.paused);
      const seconds = Math.floor(preview?.positionS ?? 0);
      control.classList.toggle("sounding", isPlaying);
      control.classList.toggle("buffering", Boolean(preview?.isBuffering));
      control.querySelector(".play").ariaLabel = isPlaying ? "Pause" : "Play";
      control.querySelector(".clock").textContent = preview ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "";
    }
  }

  document.addEventListener("drawn", ({ target }) => {
    for (const control of target.querySelectorAll(".preview-player")) {
      const isQuiet = !(current && !current.paused) && [...document.querySelectorAll("audio")].every((audio) => audio.paused);
      if (startsByItself && isQuiet && !offered.has(control.dataset.job)) start(control);
      offered.add(control.dataset.job);
    }
    show();
  });

  document.addEventListener("click", ({ target }) => {
    if (target.closest(STARTERS)) startsByItself = true;
    if (target.matches(".player.playing .play, .sounding .play")) startsByItself = false;
    const control = target.matches(".play") && target.closest(".preview-player");
    if (!control) return;
    if (current?.jobId === control.dataset.job) current.setPaused(!current.paused);
    else start(control);
    if (!current.paused) document.querySelectorAll("audio").forEach((audio) => audio.pause());
    show();
  }, true); // before player.js has paused anything

  // Media events do not bubble, so this one is caught in the capture phase.
  document.addEventListener("play", ({ target }) => {
    if (current && target !== current.takeAudio) current.setPaused(true);
    show();
  }, true);
})();
