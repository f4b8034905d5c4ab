// How a peer is linked to, and what is said of it.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { listed } from "../core/words.js";

const ADDRESS = /^(\d{1,3}\.){3}\d{1,3}$|^(?=.*:)[\da-f:.]{2,45}$/;
const POPULARITY = { popular: "a popular domain", known: "a known domain", obscure: "an obscure domain" };
const HOSTING = { shared: "on shared hosting", "dynamic-dns": "on dynamic DNS" };

/** A name may wrap, but an address stays whole. */
export const peerLink = (peer) =>
  h("a", { href: link("peers", peer), class: ADDRESS.test(peer) && "whole-word" }, peer);

export const peerFacts = ({
  popularity,
  hosting,
  cloud,
  public_resolver: isResolver,
  scanner,
  owner,
  country,
}) =>
  listed([
    POPULARITY[popularity],
    HOSTING[hosting],
    cloud && `in the cloud of ${cloud}`,
    isResolver && "a public resolver",
    scanner && "a known scanner",
    owner && `in the network of ${owner}`,
    country,
  ]);
