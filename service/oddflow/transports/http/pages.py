"""Serves the console's files. They hold no data, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

_FOLDER = Path(__file__).parent / "console"
_THEME = Path(__file__).parents[2] / "theme.css"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def console_files() -> APIRouter:
    files = {
        f"/console/{path.relative_to(_FOLDER).as_posix()}": path
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
    }
    files |= {"/": files.pop("/console/index.html"), "/console/theme.css": _THEME}

    async def send(request: Request) -> Response:
        path = files[request.scope["path"]]
        return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])

    router = APIRouter()
    for address in files:
        router.add_route(address, send)
    return router
