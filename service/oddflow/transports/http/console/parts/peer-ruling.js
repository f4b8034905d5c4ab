// Allowing a peer for the whole site, or ruling it an attack.

import { withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { labelEntry } from "./label-entry.js";
import { rulingForm } from "./ruling-form.js";

export function peerRuling(peer) {
  const labels = live(withQuery("feedback", { peer, in_force: "true" })).data?.items ?? [];
  return h(
    "div.peer-ruling",
    h(
      "ol.history",
      labels.map((each) => labelEntry(each)),
    ),
    rulingForm({ kind: "peer", id: peer, words: peer, feedback: labels[0]?.id }),
  );
}
