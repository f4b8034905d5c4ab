"""Working on a case, through the API and in the console."""

import pytest

NAME = {"author": "night shift"}


@pytest.fixture
def case(office):
    """Its path. It is left with nobody."""
    path = f"/v1/cases/{office.get('/v1/cases')['items'][0]['id']}"
    yield path
    office.http.post(f"{path}/history", json=NAME | {"assignee": None, "investigating": False})


def test_the_api_changes_only_what_is_given_and_names_the_field_that_it_refuses(office, case):
    office.http.post(f"{case}/history", json=NAME | {"assignee": "day shift", "investigating": True})
    answer = office.http.post(f"{case}/history", json=NAME | {"note": " Asked its owner.\n"}).json()
    assert (answer["assignee"], answer["investigating"], answer["status"]) == ("day shift", True, "open")
    assert answer["history"][-1]["text"] == "Asked its owner."
    found = office.get("/v1/cases", assignee="day shift", investigating=True)["items"]
    assert [each["id"] for each in found] == [answer["id"]]
    for field, body in (
        ("author", {"note": "Hello"}),
        ("note", NAME),
        *(("note", NAME | {"note": text}) for text in (" ", None, "x" * 2001, "a\0b")),
        ("assignee", NAME | {"assignee": ""}),
        ("investigating", NAME | {"investigating": "yes"}),
        ("status", NAME | {"status": "normal"}),
    ):
        refused = office.http.post(f"{case}/history", json=body)
        assert (refused.status_code, refused.json()["field"]) == (422, field)
    assert office.get(case)["history"] == answer["history"]
    assert office.http.post("/v1/cases/c-0/history", json=NAME | {"note": "Hello"}).status_code == 404
