"""Serves a page to the person at this machine. No request can name a file."""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from uw_perception.common.signals import stop_requests


class Reply(NamedTuple):
    """The answer to one request."""

    content: bytes
    content_type: str = "text/html; charset=utf-8"


def json_reply(**fields: object) -> Reply:
    return Reply(json.dumps(fields).encode(), "application/json")


# From the method and the path's parts, as in ["GET", "picture", "3"]; None if there is no such.
Respond = Callable[[list[str]], Reply | None]


class LocalServer(ThreadingHTTPServer):
    """Listens on loopback, and calls `respond` for one request at a time."""

    def __init__(self, respond: Respond, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.respond, self.lock = respond, threading.Lock()
        # Other users of this machine, and other pages in the browser, can reach the port too.
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"

    def serve_until_stopped(self, greeting: str) -> None:
        """`greeting` is printed once Ctrl-C is safe."""
        with self, stop_requests() as stop:
            threading.Thread(target=self.serve_forever, daemon=True).start()
            print(greeting, flush=True)
            stop.wait()
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: LocalServer
    timeout = 30

    def do_GET(self) -> None:
        server, reply, status = self.server, None, HTTPStatus.OK
        try:
            if self.path.startswith(server.prefix):
                route = self.path.removeprefix(server.prefix).split("/")
                with server.lock:
                    reply = server.respond([self.command, *route])
        except OSError as error:
            content = str(error).encode("utf-8", "replace")
            status, reply = HTTPStatus.INTERNAL_SERVER_ERROR, Reply(content, "text/plain")
        if not reply:
            text = b"This address is not in use. Open the one that the command printed last."
            status, reply = HTTPStatus.NOT_FOUND, Reply(text, "text/plain")
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", reply.content_type)
            self.send_header("Content-Length", str(len(reply.content)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(reply.content)

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        """A line for each picture would bury the address."""
