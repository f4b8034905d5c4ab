"""Starting the HTTP service, as one process or as several workers on one socket."""

import multiprocessing
import os
import signal
import socket
import ssl
import sys
import tempfile
import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from uvicorn.supervisors import Multiprocess

from oddflow.data.errors import OddflowError
from oddflow.data.logging import configure_logging, log
from oddflow.runtime.preparing import prepare
from oddflow.runtime.service import Service
from oddflow.runtime.settings import Settings
from oddflow.store.location import local_folder
from oddflow.transports.http.accepting import AcceptingProtocol
from oddflow.transports.http.access import Access, checked_token, is_loopback, stored_token
from oddflow.transports.http.gate import Gate
from oddflow.transports.http.routes import application

SHUTDOWN_SECONDS = 20  # for the requests in flight
KEEP_ALIVE_SECONDS = 75


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    workers: int
    max_requests: int
    certificate: Path | None = None
    key: Path | None = None


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # While we hold a worker's end of the ping pipe too, its death in mid-ping looks like a long hang.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def serve(settings: Settings, listener: Listener, token: str | None, score_token: str | None) -> None:
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has shut down
    if not token and (score_token or not is_loopback(listener.host)):
        token, path = stored_token(local_folder(settings.state))
        log.info("calls under /v1 need the token in this file", path=str(path))
    access = Access(checked_token(token), checked_token(score_token))
    _check_tls(listener)
    with _listen(listener) as listening:
        settings, bundle = prepare(settings)
        host = f"[{listener.host}]" if ":" in listener.host else listener.host
        url = f"{'https' if listener.certificate else 'http'}://{host}:{listening.getsockname()[1]}"
        if not settings.public_url:
            is_any = listener.host in ("0.0.0.0", "::", "")
            reachable = url.replace(f"//{host}:", f"//{socket.gethostname()}:") if is_any else url
            settings = replace(settings, public_url=reachable)
        log.info("serving", url=url, model=bundle and bundle.id, workers=listener.workers)
        if listener.workers == 1:
            server = uvicorn.Server(_config(partial(_app, settings, access, listener), listener, listening))
            server.run([listening])
            if not server.started:
                raise OddflowError("the service could not start")
            return
        with tempfile.TemporaryDirectory(prefix="oddflow-") as folder:
            settings = replace(settings, shared_folder=Path(folder))
            if bundle and settings.given_bundle:
                bundle.save(settings.given_bundle)
            _Supervisor(
                _config(partial(_worker, settings, access, listener), listener, listening),
                sockets=[listening],
            ).run()


def _app(settings: Settings, access: Access, listener: Listener) -> Gate:
    service = Service(settings)
    return Gate(service, application(service), access, listener.max_requests)


def _worker(settings: Settings, access: Access, listener: Listener) -> Gate:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    configure_logging()
    threading.Thread(target=stop_with_parent, daemon=True).start()
    return _app(settings, access, listener)


def _config(factory: Any, listener: Listener, listening: socket.socket) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=listener.workers,
        loop="uvloop",
        http=cast(Any, partial(AcceptingProtocol, listening)),
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        ssl_certfile=listener.certificate,
        ssl_keyfile=listener.key,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )


def _listen(listener: Listener) -> socket.socket:
    family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
    try:
        return socket.create_server((listener.host, listener.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise OddflowError(f"cannot listen on {listener.host} port {listener.port}: {cause}") from None


def _check_tls(listener: Listener) -> None:
    if listener.key and not listener.certificate:
        raise OddflowError("--tls-key needs --tls-cert")
    if listener.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(listener.certificate, listener.key)
        except OSError as error:
            raise OddflowError(f"cannot use the TLS certificate and key: {error}") from None
