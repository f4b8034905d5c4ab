// How a peer is linked to.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";

export const peerLink = (peer) => h("a", { href: link("peers", peer) }, peer);
