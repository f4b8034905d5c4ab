// The site file in force, what it quiets, and the entries that oddflow suggests for it.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { count, number } from "../core/words.js";
import { card, facts } from "./basics.js";

const SUGGESTIONS_REFRESH_MS = 60_000;

export function siteCard({ site }) {
  const suggestions = live("site/suggestions", { every: SUGGESTIONS_REFRESH_MS }).data?.items ?? [];
  const quieted = link("incidents", null, { status: "quieted" });
  return card(
    "Site file",
    site.problem && h("p.callout.bad", site.problem),
    site.warnings.map((each) => h("p.callout.warn", each)),
    site.hosts + site.allow + site.indicators > 0
      ? facts([
          ["Hosts", number(site.hosts)],
          ["Allow entries", number(site.allow)],
          ["Indicators", number(site.indicators)],
          ["Quieted", h("a", { href: quieted }, count(site.quieted, "incident"))],
        ])
      : h("p.quiet", "With --site, a file can name scanners, backups, administrators and known bad peers."),
    suggestions.map(({ sentence, entry }) =>
      h("details", { key: entry }, h("summary", `Suggested: ${sentence}`), h("p.quote", h("code", entry))),
    ),
  );
}
