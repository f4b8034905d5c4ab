"""Every operation at `/docs`, sent as Swagger UI fills it in."""

import re

import pytest

from oddflow.data import defaults
from tests.support.following import judged
from tests.support.processes import Server
from tests.support.traffic import FLOOD, zeek_log

FLOWS = 200


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With real flows and demo records, and set up so that every call applies."""
    options = "--model", defaults.shipped_bundle(), "--learn", "--state", tmp_path_factory.mktemp("state")
    with Server(*options) as server:
        server.http.post("/v1/flows", content=zeek_log(range(FLOWS)).replace("192.0.2.", "10.0.2."))
        judged(server, FLOWS)
        yield server


@pytest.fixture
def typed(server):
    """What the reader must fill in, by the name of the parameter. Ids are those of demo traffic."""
    incident = server.score(FLOOD | {"synthetic": True})["incident"]
    return {
        "incident_id": incident,
        "case_id": server.get(f"/v1/incidents/{incident}")["case"],
        "feedback_id": server.label("attack", incident=incident)["id"],
    }


def operations(server):
    for path, methods in server.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            yield method, path, operation


def real_site(server):
    status, model = server.get("/v1/status"), server.get("/v1/model")
    incidents, labels = (server.get(path)["items"] for path in ("/v1/incidents", "/v1/feedback"))
    return (
        [status["flows"][each] for each in ("count", "waiting", "received", "skipped")],
        (status["scores_records"], status["synthetic"], model["id"], model["learning"]),
        model["normalisation"]["learned_records"],
        [each for each in incidents if not each["synthetic"]],
        [each for each in labels if not (each["example"] or {}).get("synthetic")],
    )


def given(parameter):
    """Swagger UI's rule: the example, else the default, else nothing."""
    values = parameter.get("example"), *map(parameter["schema"].get, ("example", "default"))
    return next((each for each in values if each is not None), None)


def test_every_call_that_reads_works_as_it_is_filled_in(server, typed):
    before = real_site(server)
    host = server.get("/v1/hosts")["items"][0]["address"]
    for _, path, operation in (each for each in operations(server) if each[0] == "get"):
        values = {each["name"]: given(each) for each in operation.get("parameters", ())}
        for name in (each["name"] for each in operation.get("parameters", ()) if each.get("required")):
            # Any other stands for an address, or for the id of an event.
            values[name] = values[name] or typed.get(name, "C000000000001" if name.endswith("id") else host)
        address = re.sub(r"\{(\w+)\}", lambda name, values=values: values.pop(name[1]), path)
        answer = server.http.get(address, params={key: it for key, it in values.items() if it is not None})
        assert answer.status_code == 200, (path, answer.text)
    assert real_site(server) == before


def test_every_call_that_writes_works_from_the_page_and_leaves_the_real_site_alone(server, typed, page):
    before = real_site(server)
    page.goto(f"{server.url}/docs")
    for method, path, operation in (each for each in operations(server) if each[0] != "get"):
        block = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        for name in re.findall(r"\{(\w+)\}", path):
            block.get_by_placeholder(name).fill(typed[name])
        for media_type in operation.get("requestBody", {}).get("content", [None]):
            if media_type:
                block.get_by_label("Request content type").select_option(media_type)
            with page.expect_response(
                lambda each, method=method: each.request.method == method.upper()
            ) as sent:
                block.get_by_role("button", name="Execute").click()
            answer, request = sent.value, sent.value.request
            said = path, media_type, request.post_data, answer.text()
            assert answer.status == 200 and '"error"' not in answer.text(), said
            assert not media_type or (request.post_data and request.headers["content-type"] == media_type), (
                said
            )
            assert real_site(server) == before, said
        block.locator(".opblock-summary-control").click()
