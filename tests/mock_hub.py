"""A hub on loopback that answers as huggingface.co does, with a second server for large files."""

import hashlib
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "makers/tiny-1.0"


def is_large(name):
    return name.endswith(".safetensors")


def hash_of(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@dataclass
class Request:
    method: str
    name: str
    on_storage: bool
    range: str | None
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
        self.close_connection |= cut is not None

    def do_GET(self):
        hub = self.server.hub
        prefix, revision, name = re.split("/(main|[0-9a-f]{40})/", self.path, maxsplit=1)
        on_storage = self.server is hub.storage
        headers = self.headers["Range"], self.headers["Authorization"]
        hub.requests.append(Request(self.command, name, on_storage, *headers))
        commit = hub.main if revision == "main" else revision
        if hub.statuses:
            self.reply(hub.statuses.pop(0), body=b"not the file")
        elif on_storage:
            self.send_large(hub, hub.commits[commit][name])
        elif prefix not in (f"/{MODEL}/resolve", "/api/resolve-cache"):
            self.reply(404, {"X-Error-Code": "RepoNotFound"})
        elif commit not in hub.commits:
            self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        elif name not in hub.commits[commit]:
            self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        else:
            self.resolve(hub, commit, name, redirected=prefix.startswith("/api"))

    do_HEAD = do_GET

    def resolve(self, hub, commit, name, redirected):
        content = hub.commits[commit][name]
        tag = f'"{hash_of(name, content)}"'
        about = {"X-Repo-Commit": commit, "X-Linked-Etag": tag} | hub.headers
        if is_large(name):
            place = f"{address(hub.storage)}/large/{commit}/{name}"
            self.reply(302, {"Location": place, "X-Linked-Size": len(content)} | about, b"Found")
        elif redirected:
            self.reply(200, about | {"ETag": f"W/{tag}"}, content)
        else:
            self.reply(307, {"Location": f"/api/resolve-cache/{commit}/{name}"} | about, b"Moved")

    def send_large(self, hub, content):
        content = hub.on_large(content)
        cut = hub.cuts.pop(0) if hub.cuts else None
        if not self.headers["Range"] or not hub.takes_ranges:
            return self.reply(200, {"ETag": '"not-a-checksum"'}, content, cut)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start, end = int(first), int(last) + 1 if last else len(content)
        span = f"bytes {start}-{end - 1}/{len(content)}"
        self.reply(206, {"Content-Range": span}, content[start:end], cut)


class Server(ThreadingHTTPServer):
    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub = hub
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


def address(server):
    return f"http://127.0.0.1:{server.server_port}"


class Hub:
    def __init__(self):
        self.commits = {}
        self.main = None
        self.requests = []
        self.statuses = []  # answers to the next requests, in place of the true ones
        self.headers = {}  # replace those that describe a file
        self.cuts = []  # bytes after which the next large bodies break off
        self.takes_ranges = True
        self.on_large = lambda content: content
        self.front, self.storage = Server(self), Server(self)
        self.endpoint = address(self.front)

    def publish(self, files):
        self.main = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[self.main] = files

    def downloaded(self):
        """The names of the files whose bytes were asked for."""
        names = {request.name for request in self.requests if request.method == "GET"}
        return names & set(self.commits[self.main])

    def large_requests(self):
        return [request for request in self.requests if request.on_storage]

    def close(self):
        for server in self.front, self.storage:
            server.shutdown()
            server.server_close()
