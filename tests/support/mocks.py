"""Small HTTP servers that stand in for other people's."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(handler, tls=None, host="127.0.0.1"):
    with ThreadingHTTPServer((host, 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://{host}:{server.server_port}"
        finally:
            server.shutdown()


def file_server(folder):
    return serving(partial(SimpleHTTPRequestHandler, directory=folder))


@contextmanager
def receiver(failures, host="127.0.0.1"):
    """A webhook receiver that fails at first. Yields its URL and the bodies that it accepted."""
    bodies, statuses = [], iter([503] * failures)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["content-length"])), next(statuses, 200)
            if status == 200 and body:  # a sender may be killed after its headers
                bodies.append(json.loads(body))
            self.send_response(status)
            self.end_headers()

    with serving(Handler, host=host) as url:
        yield url, bodies


def proxy(answer):
    """`answer` takes a POST's path and body, and returns an httpx response."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            response = answer(self.path, self.rfile.read(int(self.headers["content-length"])))
            self.send_response(response.status_code)
            self.send_header("content-type", response.headers.get("content-type", "text/plain"))
            self.end_headers()
            self.wfile.write(response.content)

    return serving(Handler)
