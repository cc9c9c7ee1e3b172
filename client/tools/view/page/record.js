// The record button, and the line that tells of the newest recording.
import { $, write } from "./dom.js";
import { withUnit } from "./numbers.js";
import { startRecording, stopRecording } from "./server.js";

const REFUSAL_MS = 10000;

export class Recorder {
  #state = {};
  #refusal = "";

  // `stream` gives the name of the one to record.
  constructor(stream) {
    $("record").addEventListener("click", async () => {
      try {
        const state = await (this.#state.running ? stopRecording() : startRecording(stream()));
        this.#refusal = "";
        this.show(state);
      } catch (error) {
        this.#refusal = error.message;
        setTimeout(() => (this.#refusal = ""), REFUSAL_MS);
        this.show(this.#state);
      }
    });
  }

  show(state = this.#state) {
    const { running, file, bytes, failed, said } = (this.#state = state);
    const size = bytes ? withUnit(bytes, "B") : "0 B";
    const outcome = failed ? `${file}: ${said}` : `Recorded ${file}, ${size}`;
    const text = running ? `Recording ${file}, ${size}` : file ? outcome : "";
    write($("record"), running ? "Stop" : "Record");
    $("record").setAttribute("aria-pressed", Boolean(running));
    write($("recording"), this.#refusal || text);
    $("recording").className = this.#refusal || failed ? "bad" : "";
    $("recording").hidden = !$("recording").textContent;
  }
}
