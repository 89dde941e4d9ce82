// Decides which part of a text that is being typed is ready to be spoken.
class Typing {
  static UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\u3000-\\u303f！，：；？";
  static WORD_BREAK = new RegExp(`[\\s${Typing.UNSPACED}]`, "u");
  static UNSPACED_LETTER = new RegExp(`[${Typing.UNSPACED}\\p{sc=Hangul}]`, "gu");
  // The full stop of "Dr." or "3." ends no clause, since its reading depends on what follows.
  static CLAUSE_END = /(\p{L}[,;:]|\p{Ll}{4}\.|[!?…])["'”’)]*\s+$|\p{L}[,;!?]$|[。，！？；]$/u;

  text = "";
  #sent = 0; // how many of its characters have been sent

  static speakingS(text) {
    return (text.length + 2.5 * (text.match(Typing.UNSPACED_LETTER)?.length ?? 0)) / 14;
  }

  // A correction among words that were sent is not spoken. A change that reaches the last of them makes the word in
  // which it starts count as unsent, so that the word is said whole.
  edit(text) {
    const old = this.text;
    const shorter = Math.min(old.length, text.length);
    let before = 0; // the length of the common prefix
    let after = 0; // the length of the common suffix
    while (before < shorter && old[before] === text[before]) before++;
    while (after < shorter - before && old.at(-1 - after) === text.at(-1 - after)) after++;
    this.text = text;
    const startsAnotherWord = before === this.#sent && !/^[\p{L}\p{N}]/u.test(text.slice(before));
    if (old.length - after < this.#sent) this.#sent += text.length - old.length;
    else if (before <= this.#sent && !startsAnotherWord) this.#sent = this.#wordStart(before, 0);
  }

  get endsClause() {
    return Typing.CLAUSE_END.test(this.text.slice(-20));
  }

  takeFinishedWords() {
    return this.endsClause ? this.takeRest() : this.#takeTo(this.#wordStart(this.text.length, this.#sent));
  }

  takeRest() {
    return this.#takeTo(this.text.length);
  }

  #takeTo(end) {
    const taken = this.text.slice(this.#sent, end);
    this.#sent = end;
    return taken;
  }

  #wordStart(position, minPosition) {
    while (position > minPosition && !Typing.WORD_BREAK.test(this.text[position - 1])) position--;
    return position;
  }
}
