"""The kept events, under an incident, on a host's page and in Health."""

import json

from playwright.sync_api import expect

from tests.console.office import SECOND
from tests.console.site import BUSIEST, MIDNIGHT, GrowingLog, open_ids
from tests.support.browser import MARKUP, PHONE, fits_the_screen
from tests.support.following import judged
from tests.support.processes import eventually
from tests.support.traffic import FLOOD


def ids_are(page, ids):
    expect(page.locator(".events td code")).to_have_text(ids)


def uids(first, last):
    step = 1 if first < last else -1
    return [f"C{number}" for number in range(first, last + step, step)]


def searches(page):
    """A list that gains the address of each search for events."""
    seen = []
    page.on("request", lambda request: "/v1/events" in request.url and seen.append(request.url))
    return seen


def swept(serve, tmp_path, addresses):
    log = GrowingLog(tmp_path / "conn.log")
    server = serve("--follow", log.path)
    log.sweep(server, "10.0.0.1", addresses)
    [incident] = eventually(lambda: open_ids(server))
    return log, server, incident


def test_the_keyboard_reaches_every_event_and_news_waits_until_it_is_asked_for(serve, page, tmp_path):
    log, server, incident = swept(serve, tmp_path, 45)
    asked = searches(page)
    page.goto(f"{server.url}/#/incidents/{incident}")
    ids_are(page, uids(1, 10))
    for text in ("10.0.0.1 → 10.9.0.2", "TCP 50000 → 445", "No answer"):
        expect(page.locator(".events tbody tr").first).to_contain_text(text)
    page.locator(".events").get_by_role("button", name="Next").focus()
    for first in range(11, 45, 10):
        page.keyboard.press("Enter")
        ids_are(page, uids(first, min(first + 9, 45)))

    log.sweep(server, "10.0.0.1", 20)
    news = page.get_by_role("button", name="Show new")
    expect(news).to_be_visible()
    page.keyboard.press("a")  # a ruling refreshes all else on the page
    expect(page.locator(".detail .history")).to_be_visible()
    ids_are(page, uids(41, 45))
    assert len(asked) == 5

    news.press("Enter")
    ids_are(page, uids(41, 50))
    expect(page.locator(".events .pager")).to_contain_text("41 to 50 of 65")
    expect(page.get_by_role("button", name="Refresh")).to_be_focused()
    page.get_by_label("Order of events").select_option("newest")
    ids_are(page, uids(65, 56))


def test_a_hosts_pages_do_not_slip_as_its_traffic_goes_on(serve, page, tmp_path):
    log, server, _ = swept(serve, tmp_path, 45)
    page.goto(f"{server.url}/#/hosts/10.0.0.1")
    ids_are(page, uids(45, 36))
    log.sweep(server, "10.0.0.1", 7)
    page.get_by_role("button", name="Next").click()
    ids_are(page, uids(35, 26))
    page.get_by_role("button", name="Show new").click()
    ids_are(page, uids(52, 43))


def test_names_answers_and_bytes_fit_a_phone_and_markup_stays_text(serve, new_page, tmp_path):
    name, logs = f"{'a' * 60}.{'b' * 60}.example.com", tmp_path / "logs"
    ends = {"id.orig_h": "10.0.0.1", "id.orig_p": 50_000, "id.resp_h": "203.0.113.9", "id.resp_p": 443}
    lookup = ends | {"id.resp_h": "10.0.0.53", "id.resp_p": 53, "proto": "udp", "qtype_name": "A"}
    sizes = {"duration": 0.25, "orig_bytes": 1200, "resp_bytes": 3_400_000}
    rows = {
        "dns.log": [
            lookup | {"ts": MIDNIGHT, "uid": "D1", "query": MARKUP, "rcode_name": "NXDOMAIN"},
            lookup | {"ts": MIDNIGHT + 1, "uid": "D2", "query": name, "answers": ["203.0.113.9"]},
        ],
        "conn.log": [ends | sizes | {"ts": MIDNIGHT + 9, "uid": MARKUP, "proto": "tcp", "conn_state": "SF"}],
    }
    logs.mkdir()
    for file, some in rows.items():
        (logs / file).write_text("".join(json.dumps(row) + "\n" for row in some))
    server = serve("--follow", logs)
    eventually(lambda: server.get("/v1/events")["total"] == 3)

    page = new_page(viewport=PHONE)
    page.goto(f"{server.url}/#/hosts/10.0.0.1")
    shown = page.locator(".events tbody tr")
    expect(shown).to_contain_text(
        [
            f"443, {name}Completed, 250 ms 1.2 kB sent, 3.4 MB back",
            f"{name} DNS A: 203.0.113.9",
            f"{MARKUP} DNS A: no such name",
        ]
    )
    expect(shown.first).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0 and fits_the_screen(page)


def test_each_kind_of_event_can_be_chosen_and_reads_as_a_line(office, new_page):
    page = new_page(viewport=PHONE)
    page.goto(f"{office.url}/#/hosts/{SECOND}")
    page.get_by_label("Order of events").select_option("oldest")
    expect(page.locator(".events tbody tr").first).to_contain_text("DHCP")
    for kind, line in {
        "TLS": f"shop.exampleTLS handshake version 1.2, for CN={MARKUP}, issued by CN=CA",
        "HTTP": f"shop.exampleHTTP GET /{MARKUP} status 404",
        "DHCP": "10.0.0.10 DHCP lease to LT-ANN 02:00:00:00:00:01, for 10 h",
        "Kerberos": "Kerberos logon for ann succeeded, krbtgt/CORP",
        "NTLM": "NTLM logon for ann failed, in CORP, from LT-ANN",
        "DCE RPC": "RPC call OpenSCManagerW svcctl",
        "SMB": f"SMB rename {MARKUP} was a, on docs, 9 bytes",
        "Alert": f"Alert: SSL::Invalid_Server_Cert priority 3, {MARKUP}",
    }.items():
        page.get_by_label("Kind of event").select_option(label=kind)
        expect(page.locator(".events tbody tr").first).to_contain_text(line)
        assert page.locator("main img").count() == 0 and fits_the_screen(page)

    page.get_by_label("Kind of event").select_option("dns")
    expect(page.locator(".events")).to_contain_text("None of this kind are kept")
    certificate = {"kind": "certificate", "time": "2026-01-15T00:00:00Z", "subject": "CN=a", "issuer": "CN=b"}
    page.route("**/v1/events?*", lambda route: route.fulfill(json={"items": [certificate], "total": 1}))
    page.get_by_label("Kind of event").select_option("certificate")
    expect(page.locator(".events tbody")).to_contain_text("Certificate for CN=a, issued by CN=b")


def test_a_kind_that_was_chosen_holds_when_its_search_fails(office, page):
    page.goto(f"{office.url}/#/hosts/{SECOND}")
    page.route("**/v1/events?*kind=*", lambda route: route.abort(), times=1)
    page.get_by_label("Kind of event").select_option("dhcp")
    expect(page.get_by_role("alert")).to_contain_text("They cannot be listed")
    page.get_by_label("Order of events").select_option("oldest")
    expect(page.locator(".events tbody tr")).to_contain_text(["DHCP lease"] * 2)


def test_files_that_cannot_be_read_are_not_called_expired(serve, page, tmp_path):
    _, server, incident = swept(serve, tmp_path, 45)
    for file in tmp_path.rglob("*.parquet"):
        file.write_bytes(b"damaged")
    page.goto(f"{server.url}/#/incidents/{incident}")
    expect(page.locator(".events")).to_contain_text("Files with 45 events could not be read")
    expect(page.locator(".events")).not_to_contain_text("expired")


def test_a_failed_search_can_be_tried_again_and_missing_events_are_explained(site, page):
    incident = site.get("/v1/incidents", host=BUSIEST, behaviour="sweep")["items"][0]
    some = site.get("/v1/events", incident=incident["id"], limit=2) | {"total": 2}
    answers = iter(
        [
            {"status": 503, "json": {"error": "the database is away"}},
            {"json": {"items": [], "total": 0, "unreadable": 0}},
            {"json": some},
        ]
    )
    page.route("**/v1/events?*", lambda route: route.fulfill(**next(answers)))
    page.goto(f"{site.url}/#/incidents/{incident['id']}")
    expect(page.locator(".events")).to_contain_text("The database is away")
    for words in ("None are kept. They have expired", f"{incident['records'] - 2:,} are not kept"):
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator(".events")).to_contain_text(words)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_posted_records_have_events_if_they_have_addresses(serve, page):
    server = serve()
    page.goto(f"{server.url}/#/incidents/{server.score(FLOOD | {'context': {}})['incident']}")
    expect(page.locator(".events")).to_contain_text("did not have both addresses")
    context = {"src_ip": "10.0.0.5", "dst_ip": "192.0.2.1", "dst_port": 80}
    page.goto(f"{server.url}/#/incidents/{server.score(FLOOD | {'context': context})['incident']}")
    expect(page.locator(".events tbody")).to_contain_text("10.0.0.5 → 192.0.2.1")


def test_health_shows_the_kept_events_against_their_limits_and_counts_strays(serve, page, tmp_path):
    log = GrowingLog(tmp_path / "conn.log")
    server = serve("--follow", log.path, "--keep-days", 7, "--keep-gb", 0.5)
    log.sweep(server, "10.0.0.1", 1201)
    page.goto(f"{server.url}/#/health")
    kept = page.locator(".card", has_text="Kept events")
    for text in ("20 minof at most 7 days", "kBof at most 500 MB", "Events1,2010 pinned", "15 Jan 2026"):
        expect(kept).to_contain_text(text)
    for word in ("Strays", "Unpaired", "at risk"):
        expect(page.locator("#console")).not_to_contain_text(word)

    row = json.loads(log.path.read_text().splitlines()[0]) | {"ts": MIDNIGHT - 4e7, "uid": "Cold"}
    with log.path.open("a") as file:
        print(json.dumps(row), file=file)
    judged(server, 1202)
    expect(page.locator("main")).to_contain_text("1 event with a time far from the rest")


def test_a_failing_event_store_is_told_on_every_page(site, page):
    status, problem = site.get("/v1/status"), "Events cannot be kept just now: No space left on device"
    status["events"] |= {"problem": problem, "pinned": 1234}
    status["flows"]["unpaired"] = 12
    page.route("**/v1/status", lambda route: route.fulfill(json=status))
    page.goto(site.url)
    page.locator(".banner.bad", has_text=problem).click()
    expect(page.get_by_role("alert")).to_contain_text(problem)
    for text in ("1,234 pinned", "12 one-way records"):
        expect(page.locator("main")).to_contain_text(text)
