"""Exploring events, a peer's page and the search: their calls, and their views."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

from tests.console.office import C2, CONTROLLER, FIRST, PROXY, SECOND
from tests.console.site import MIDNIGHT
from tests.support.browser import MARKUP, PHONE, fits_the_screen
from tests.support.processes import Server, eventually

CLIENT, SHOP, FORMULA = "10.0.0.1", "203.0.113.9", "=cmd|'/c calc'!a1"
LONG_ADDRESS = "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A few visits that make no incident."""

    def row(second, uid, peer=SHOP, port=443, source=CLIENT, **fields):
        ends = {"id.orig_h": source, "id.orig_p": 50_000 + second, "id.resp_h": peer, "id.resp_p": port}
        return {"ts": MIDNIGHT + second, "uid": uid, "proto": "tcp"} | ends | fields

    def query(second, uid, name, answer=SHOP, source=CLIENT):
        return row(second, uid, "10.0.0.53", 53, source, query=name, answers=[answer])

    sizes = {"conn_state": "SF", "duration": 1, "orig_bytes": 1200, "resp_bytes": 3_400_000}
    logs = {
        "dns": [
            query(0, "D1", "www.shop.example"),
            query(1, "D2", "other.example"),
            query(2, "D3", "www.shop.example", source="10.0.0.2"),
            query(3, "D4", MARKUP, "203.0.113.10"),
            query(60, "D5", "www.shop.example"),
        ],
        "conn": [row(9, "Cshop", **sizes), row(70, "Csix", LONG_ADDRESS, source="fd00::7", **sizes)],
        "ssl": [row(9, "Cshop", server_name="www.shop.example")],
        "http": [row(10, "Cshop", method="GET", host="www.shop.example", uri="/", user_agent=FORMULA)],
    }
    folder = tmp_path_factory.mktemp("shop")
    (folder / "logs").mkdir()
    for name, rows in logs.items():
        (folder / f"logs/{name}.log").write_text("".join(json.dumps(each) + "\n" for each in rows))
    lookup = "--lookup-url", "https://siem.example/search?q={}"
    with Server("--state", folder / "state", "--follow", folder / "logs", *lookup) as server:
        eventually(lambda: server.get("/v1/events")["total"] == sum(map(len, logs.values())))
        yield server


def sweep_of(office):
    return office.get("/v1/incidents", behaviour="sweep", host=SECOND)["items"][0]


def column(page, field):
    return [each[field] for each in page["items"]]


def test_all_of_an_incidents_peers_are_listed_and_every_call_counts_the_same_events(office):
    sweep = sweep_of(office)
    pages = [office.get("/v1/events/peers", incident=sweep["id"], limit=150, offset=at) for at in (0, 150)]
    assert {each for page in pages for each in column(page, "address")} == {
        f"10.9.0.{at}" for at in range(1, 200)
    }
    assert pages[0]["total"] == sweep["peer_count"] > len(sweep["peers"])
    filters = {"machine": "ann", "port": 445}
    total = office.get("/v1/events", **filters)["total"]
    exported = office.http.get("/v1/events/export", params=filters | {"format": "jsonl"})
    assert (
        total == sum(office.get("/v1/events/counts", **filters)["counts"]) == len(exported.text.splitlines())
    )
    assert column(office.get("/v1/events/hosts", **filters), "events") == [total] and total > 199


def test_an_address_is_named_after_the_machine_that_had_it_then(office):
    assert column(office.get("/v1/events", kind="kerberos", order="oldest"), "src_host_name") == [
        "LT-ANN",
        "LT-ANN",
        MARKUP,
    ]
    hosts = office.get("/v1/events/hosts", kind="kerberos")
    assert [(each["name"], each["events"]) for each in hosts["items"]] == [("LT-ANN", 2), (MARKUP, 1)]


def test_a_peer_behind_a_proxy_is_its_name(office):
    [top] = office.get("/v1/events/peers", machine="ann", limit=1)["items"]
    assert (top["address"], top["name"]) == (None, C2)
    peer = office.get(f"/v1/peers/{C2.upper()}")
    assert (peer["facts"]["hosting"], peer["addresses"]["total"]) == ("dynamic-dns", 0)
    assert column(peer["hosts"], "name") == ["LT-ANN"] and peer["traffic"]["events"] == top["events"]
    assert peer["incidents"]["total"] == 1 and office.get(f"/v1/peers/{C2[1:]}")["incidents"]["total"] == 0
    assert office.get(f"/v1/peers/{PROXY}")["is_home"]


def test_a_connection_has_its_own_clients_query_for_its_own_name(shop, office):
    found = shop.get("/v1/events/connection", id="Cshop")
    assert sorted(column(found, "kind")) == ["flow", "http", "tls"] and found["query"]["id"] == "D1"
    assert shop.get("/v1/events/connection", id="Csix")["query"] is None
    sweep = sweep_of(office)
    [last] = column(office.get("/v1/events", incident=sweep["id"], limit=1), "id")
    assert [each["id"] for each in office.get("/v1/events/connection", id=last)["incidents"]] == [sweep["id"]]
    assert shop.http.get("/v1/events/connection?id=Cnone").status_code == 404


def test_an_export_is_safe_in_a_spreadsheet_and_says_how_many_matched(shop):
    answer = shop.http.get("/v1/events/export", params={"id": "Cshop", "limit": 2})
    request, other = csv.DictReader(io.StringIO(answer.text))
    assert (request["user_agent"], other["user_agent"], request["status"]) == (f"'{FORMULA}", "", "0")
    assert answer.headers["oddflow-total"] == "3"
    assert len(shop.http.get("/v1/events/export?port=1").text.splitlines()) == 1


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("events?port=65536", "port"),
        ("events?order=events", "order"),
        ("events?peer=10.0.0.0/33", "peer"),
        ("events/counts?name=.", "name"),
        ("events/peers?prot=1", "prot"),
        ("events/export?limit=100001", "limit"),
        ("events/connection?id=%20", "id"),
        ("peers/10.0.0.0/8", "peer"),
        ("search", "q"),
    ],
)
def test_bad_input_is_refused_by_its_field(shop, path, field):
    answer = shop.http.get(f"/v1/{path}")
    assert (answer.status_code, answer.json()["field"]) == (422, field)


def test_one_search_takes_every_kind_of_text(office):
    sweep = sweep_of(office)
    [uid] = column(office.get("/v1/events", incident=sweep["id"], limit=1), "id")
    label = office.http.post("/v1/feedback", json={"incident": sweep["id"], "label": "attack"}).json()
    try:
        for text in (
            "10.9.0.177:445",
            "10.9.0.0/24",
            "lt-ann",
            "CORP\\Ann",
            uid,
            label["id"],
            *map(sweep.get, ("id", "case", "machine")),
        ):
            found = office.get("/v1/search", q=text)
            assert sweep["id"] in column(found["incidents"], "id") and sweep["case"] in column(
                found["cases"], "id"
            )
            listed = office.get("/v1/events", **found["filter"], limit=10)
            assert found["events"] == listed and found["peers"]["total"] > 0, text
            assert [each["id"] for each in found["labels"]] == [label["id"]] * (text == label["id"])
    finally:
        office.http.delete(f"/v1/feedback/{label['id']}")
    for text in ("lt-a", sweep["machine"]):
        assert column(office.get("/v1/search", q=text)["machines"], "name") == ["LT-ANN"]
    assert office.get("/v1/search", q="10.9.0.177:80")["events"]["total"] == 0
    assert office.get("/v1/search", q="i-000000000000")["filter"] == {}


def test_an_incident_leads_to_its_events_their_peers_and_one_connection(office, page):
    sweep = sweep_of(office)
    page.goto(f"{office.url}/#/incidents/{sweep['id']}")
    page.get_by_role("link", name="Filter, plot and export").click()
    expect(page.get_by_role("img", name="Events over time")).to_be_visible()
    expect(page.locator(".events tbody tr").first).to_contain_text(f"{SECOND} (LT-ANN) → 10.9.0.1")
    page.get_by_label("Order").select_option("newest")
    expect(page.locator(".events tbody tr").first).to_contain_text("10.9.0.199")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".events tbody tr").first).to_contain_text("10.9.0.149")
    with page.expect_download() as saved:
        page.get_by_role("button", name="CSV").click()
    assert len(saved.value.path().read_text().splitlines()) == 200

    page.get_by_role("link", name="Peers", exact=True).click()
    expect(page.locator(".total")).to_have_text("199 peers")
    page.get_by_label("Peer", exact=True).fill("10.9.0.64/30")
    page.keyboard.press("Enter")
    expect(page.locator(".total")).to_have_text("4 peers")
    page.reload()
    page.locator(".tallies [data-label=Events] a").first.click()
    expect(page.locator(".total")).to_have_text("1 event")
    page.locator(".events td code").click()
    expect(page.locator(".card", has_text="Incidents that it is behind")).to_contain_text("Sweep")


def test_dragging_over_the_plot_narrows_the_time_and_back_undoes_it(shop, page):
    page.goto(f"{shop.url}/#/events")
    expect(page.locator(".total")).to_have_text("9 events")
    box = page.locator(".plot .u-over").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 9)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.92 * box["width"], box["y"] + 9, steps=3)
    page.mouse.up()
    expect(page.locator(".events td code")).to_have_text(["D5"])
    page.go_back()
    expect(page.locator(".total")).to_have_text("9 events")


def test_a_bad_filter_is_named_and_a_long_export_says_where_it_stops(office, page):
    page.goto(f"{office.url}/#/events?prot=445")
    expect(page.get_by_role("alert")).to_contain_text("rot")
    many = office.get("/v1/events", limit=1) | {"total": 123_456}
    page.route("**/v1/events?*", lambda route: route.fulfill(json=many))
    page.get_by_role("button", name="Remove the filter by prot").click()
    expect(page.locator(".exports")).to_contain_text("the first 100,000 of 123,456")
    with page.expect_download() as saved:
        page.get_by_role("button", name="JSON Lines").click()
    assert saved.value.suggested_filename == "events-first-100000-of-123456.jsonl"


def test_a_defanged_name_leads_to_traffic_with_no_incident_and_to_its_peer(shop, page):
    page.goto(f"{shop.url}/#/search?q=hxxps://shop[.]example/cart")
    expect(page.locator("main")).to_contain_text("This traffic made no incident")
    page.locator(".card", has_text="Peers").get_by_role("link", name=SHOP).first.click()
    expect(page.locator(".card", has_text="Its names")).to_contain_text("www.shop.example")
    expect(page.locator(".card", has_text="Who talks to it")).to_contain_text(CLIENT)
    expect(page.locator(".card", has_text="In the kept events")).to_contain_text("Received from it3.4 MB")

    page.goto(f"{shop.url}/#/events?kind=dns")
    page.get_by_role("link", name=MARKUP).click()
    lookup = page.get_by_role("link", name="Open in siem.example")
    expect(lookup).to_have_attribute(
        "href", "https://siem.example/search?q=%3Cimg%20src%3Dx%20onerror%3Dalert%281%29%3E"
    )
    expect(lookup).to_have_attribute("rel", "noreferrer")


def test_each_view_fits_a_phone_with_whole_addresses_and_markup_stays_text(shop, office, new_page):
    page = new_page(viewport=PHONE)
    for server, view, text in (
        (shop, "events", MARKUP),
        (shop, "events?show=peers", LONG_ADDRESS),
        (shop, "events/Cshop", "DNS query: 203.0.113.9"),
        (shop, f"peers/{LONG_ADDRESS}", "fd00::7"),
        (shop, f"search?q=[{LONG_ADDRESS}]:443", "fd00::7"),
        (office, f"peers/{CONTROLLER}", MARKUP),
        (office, f"search?q={FIRST}", MARKUP),
    ):
        page.goto(f"{server.url}/#/{view}")
        expect(page.locator("main")).to_contain_text(text)
        lines = page.locator("main .whole-word").evaluate_all(
            "all => all.map(it => it.getClientRects().length)"
        )
        assert set(lines) <= {0, 1} and page.locator("main img").count() == 0 and fits_the_screen(page), view
