"""A copy of Mozilla's registry on loopback, with the real models for pt-en and en-pt."""

import gzip
import hashlib
import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from seqstudio.models.loader import unload_idle

REGISTRY = "/bucket/db/models.json"


@cache
def packed(file):
    return gzip.compress(file.read_bytes(), compresslevel=1, mtime=0)


class Registry(ThreadingHTTPServer):
    """It serves `files` and `models`, honours Range, and records each request."""

    def __init__(self, folders):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders, self.files, self.models, self.requests = folders, {}, {}, []
        self.address = f"http://127.0.0.1:{self.server_port}/bucket"
        self.cut_at, self.status, self.ranges, self.lengths = None, None, True, True

    def add(self, key, real="pt-en", status="Release", architecture="tiny", split=False):
        """List a direction, with the files of the `real` one. It gives the entry."""
        [model], [vocabulary] = (self.folders[real].glob(name) for name in ("model.*", "vocab.*"))
        entries = self.models.setdefault(key, [])
        folder, files = f"models/{key}/run {len(entries)}/exported", {}
        vocabularies = ("srcVocab", "trgVocab") if split else ("vocab",)
        for role, file in {"model": model, **dict.fromkeys(vocabularies, vocabulary)}.items():
            files[role] = {"path": f"{folder}/{role}.gz"}
            self.files[f"/bucket/{folder}/{role}.gz"] = packed(file)
        files["model"]["uncompressedSize"] = model.stat().st_size
        files["model"]["uncompressedHash"] = hashlib.sha256(model.read_bytes()).hexdigest()
        files["lexicalShortlist"] = {"path": f"{folder}/lex.gz"}
        entries.append({"architecture": architecture, "releaseStatus": status, "files": files})
        return entries[-1]

    def path_of(self, key, role):
        return "/bucket/" + self.models[key][-1]["files"][role]["path"]

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.replace("%20", " ")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.ranges
        server.requests.append((path, start))
        # As a plain copy does, it names another server, which must not be asked.
        listing = {"baseUrl": server.address + "-elsewhere", "models": server.models}
        body = ({REGISTRY: json.dumps(listing).encode()} | server.files).get(path)
        if server.status or body is None or start >= len(body):
            self.send_error(server.status or (404 if body is None else 416))
            return
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        if server.lengths:
            self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start : server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(mozilla_files, monkeypatch):
    """The running copy, as the mirror that the environment names."""
    server = Registry(mozilla_files)
    for key in ("pt-en", "en-pt"):
        server.add(key, key)
    monkeypatch.setenv("SEQSTUDIO_MOZILLA_MIRROR", server.address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("seqstudio.models.transfer.RETRY_SECONDS", ())
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    server.server_close()
    thread.join()
    unload_idle(0)
