// A button that saves an answer of the service as a file, and says if it could not.

import { download } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { tell, withdraw } from "../core/notices.js";
import { sentence } from "../core/words.js";

const underWay = new Set();

export function downloadButton(text, path, name) {
  async function onclick() {
    underWay.add(path);
    withdraw("download");
    await download(path, name).catch((error) =>
      tell("download", "bad", `${name} was not saved. ${sentence(error.message)}`),
    );
    underWay.delete(path);
    redraw();
  }
  return h("button", { type: "button", disabled: underWay.has(path), onclick }, text);
}
