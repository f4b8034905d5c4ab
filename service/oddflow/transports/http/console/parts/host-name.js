// How a host is named and linked to. The address comes first, since a machine chooses its own name.

import { link } from "../core/address.js";
import { listed } from "../core/words.js";

const USERS_SHOWN = 2;

/** "10.0.0.7 (LT-07, ann)" */
export function hostName({ address, name, users }) {
  const rest = users.length - USERS_SHOWN;
  const known = listed([name, ...users.slice(0, USERS_SHOWN), rest > 0 && `+${rest}`]);
  return known ? `${address} (${known})` : address;
}

/** By the machine's id, because its address may pass to another. */
export const hostPage = ({ machine, address }) => link("hosts", machine ?? address);

export const hostOf = ({ host: address, host_name: name, users, machine }) => ({
  address,
  name,
  users,
  machine,
});
