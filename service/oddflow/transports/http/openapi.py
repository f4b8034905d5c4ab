"""The OpenAPI document. Its schemas come from the very structs that are decoded and encoded."""

import csv
import io
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from oddflow.data.records import record_type, to_json_lines
from oddflow.data.verdicts import Rejection, Verdict
from oddflow.model.bundle import Bundle
from oddflow.transports.http.feedback import Feedback
from oddflow.version import __version__

_STRUCTS: dict[type, None] = {}  # all that are referred to
_REFUSALS = {
    401: "A token is needed",
    403: "This token, Host or Origin may not make this call",
    413: "Past a size limit",
    415: "The body is compressed",
    422: "Invalid; `field` says where",
    503: "Busy, or the state cannot be stored; see Retry-After",
}
_OTHER_REFUSALS = {404: "No such thing", 429: "Too many batches at once; see Retry-After"}
_TEXT = {"type": "string"}


def _reference(kind: type) -> dict[str, str]:
    _STRUCTS[kind] = None
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _as_json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema, **more}}


def _as_lines(example: dict[str, Any]) -> dict[str, Any]:
    """Swagger UI wraps the example of any type with "json" in its name in one JSON string."""
    schema = {**_TEXT, "description": "JSON Lines, which may also be sent as application/x-ndjson"}
    return {"text/plain": {"schema": schema, "example": to_json_lines([example]).decode()}}


def answers(kind: type, *other_refusals: int) -> dict[int | str, dict[str, Any]]:
    refusals = _REFUSALS | {status: _OTHER_REFUSALS[status] for status in other_refusals}
    return {
        "200": {"description": "Done", "content": _as_json(_reference(kind))},
        **{
            str(status): {"description": meaning, "content": _as_json(_reference(Rejection))}
            for status, meaning in refusals.items()
        },
    }


FEEDBACK_BODY = {
    "requestBody": {
        "required": True,
        "content": _as_json(Feedback.model_json_schema()),
    }
}
ROLLBACK_BODY = {"requestBody": {"content": _as_json({"type": "object", "properties": {"to": _TEXT}})}}
_ZEEK_LINE = {
    "ts": 1798761600.0,
    "uid": "CxT4",
    "id.orig_h": "10.0.0.5",
    "id.orig_p": 50211,
    "id.resp_h": "203.0.113.50",
    "id.resp_p": 443,
    "proto": "tcp",
    "conn_state": "SF",
}
FLOWS_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            **_as_json({"type": "array", "items": {"type": "object"}}, example=[_ZEEK_LINE]),
            **_as_lines(_ZEEK_LINE),
        },
    }
}


def document(app: FastAPI, bundle: Bundle) -> dict[str, Any]:
    summary = "A streaming network anomaly detector that keeps a false-alarm budget"
    spec = get_openapi(title=app.title, version=__version__, summary=summary, routes=app.routes)
    # No example may change the real site: records are demo traffic, and other calls are dry runs.
    example: dict[str, Any] = bundle.schema.example | {"synthetic": True}
    if not bundle.accepts(bundle.schema.default_source):
        example["source"] = bundle.provenance.source
    spec["paths"] = _scoring_paths(bundle, example) | spec["paths"]
    for path, body in (
        ("/v1/feedback", label := {"record": example, "label": "normal"}),
        ("/v1/feedback/preview", label),
        ("/v1/model/rollback", {"to": bundle.id}),
    ):
        spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"] = body
    spec["paths"]["/v1/models/compare"]["get"]["parameters"][0]["example"] = bundle.id
    structs = record_type(bundle.schema), *_STRUCTS
    spec["components"] = {
        "schemas": msgspec.json.schema_components(structs, ref_template="#/components/schemas/{name}")[1],
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    spec["security"] = [{}, {"token": []}]
    return spec


def _scoring_paths(bundle: Bundle, example: dict[str, Any]) -> dict[str, Any]:
    def post(name: str, summary: str, body: dict[str, Any], responses: dict[Any, Any]) -> dict[str, Any]:
        detector = {"name": "detector", "in": "query", "schema": {**_TEXT, "enum": list(bundle.detectors)}}
        request = {"parameters": [detector], "requestBody": {"required": True, "content": body}}
        return {
            "post": {
                "operationId": name,
                "summary": summary,
                "tags": ["scoring"],
                **request,
                "responses": responses,
            }
        }

    record, answer = (
        _reference(record_type(bundle.schema)),
        {"anyOf": [_reference(Verdict), _reference(Rejection)]},
    )
    table = io.StringIO()
    csv.writer(table).writerows([example, example.values()])
    many = {
        **_as_json({"type": "array", "items": record}, example=[example]),
        **_as_lines(example),
        "text/csv": {"schema": _TEXT, "example": table.getvalue()},
    }
    in_order = {
        "description": "In order, with each bad row's error in its place; NDJSON unless an array came",
        "content": {**_as_json({"type": "array", "items": answer}), "application/x-ndjson": {}},
    }
    return {
        "/v1/score": post("score", "Score one record", _as_json(record, example=example), answers(Verdict)),
        "/v1/score/batch": post("score_batch", "Score many", many, answers(Verdict, 429) | {"200": in_order}),
    }
