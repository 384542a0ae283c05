"""Downloads from servers on loopback that misbehave as real ones do."""

import hashlib
import random
import shutil
import ssl
import subprocess
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Progress
from seqstudio.models import transfer
from seqstudio.models.downloads import HubFile, WebFile, fetch

BODY = random.Random(0).randbytes(5000)
FACTS = {
    "title": "test file",
    "size": len(BODY),
    "sha256": hashlib.sha256(BODY).hexdigest(),
    "terms": "MIT",
}
FILE = HubFile(repository="a/b", revision="0" * 40, file="w.bin", **FACTS)
PAGE = b"<html>Sign in</html>"
# Each is a status, headers and a body. A header of None is left out.
BAD_REPLIES = {
    "sign-in page": (200, {}, PAGE),
    "sign-in page of unknown length": (200, {"Content-Length": None}, PAGE * 100),
    "too long": (200, {"Content-Length": None}, PAGE * 1000),
    "empty": (204, {}, b""),
    "another range": (206, {"Content-Range": "bytes 0-3999/5000"}, BODY[:4000]),
    "range refused": (416, {}, b""),
    "not found": (404, {}, PAGE),
}


class Handler(BaseHTTPRequestHandler):
    """It gives the server's `replies` in turn, and then the file."""

    def do_GET(self):
        self.server.requests.append(self.headers)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        rest = 206, {"Content-Range": f"bytes {start}-{len(BODY) - 1}/{len(BODY)}"}, BODY[start:]
        usual = rest if start else (200, {}, BODY)
        status, headers, body = self.server.replies.pop(0) if self.server.replies else usual
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start a server. The latest one is the hub."""
    servers = []
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 500)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(*replies, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.replies, server.requests, server.handle_error = list(replies), [], lambda *_: None
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


class Impatient(Monitor):
    """It notes the waits between requests, and skips them."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def sleep(self, seconds):
        self.waits.append(seconds)


def tokens(server):
    return [request["Authorization"] for request in server.requests]


def begin(content):
    FILE.path.unlink(missing_ok=True)
    FILE.partial.parent.mkdir(parents=True, exist_ok=True)
    FILE.partial.write_bytes(content)


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(serve, monitor):
    storage = serve()
    hub = serve((307, {"Location": "/moved"}, b""), (302, {"Location": storage.url}, b""))
    begin(BODY[:1000])
    assert fetch(FILE, monitor).read_bytes() == BODY
    assert (tokens(hub), tokens(storage)) == (["Bearer hf_made_up"] * 2, [None])
    assert storage.requests[0]["Range"] == "bytes=1000-"


def test_example_data_is_fetched_without_the_token(serve, monitor):
    server = serve()
    fetch(WebFile(url=f"{server.url}/a.csv", stem="a", **FACTS), monitor)
    assert tokens(server) == [None]


def test_the_token_is_withheld_if_the_hubs_own_switch_says_so(serve, monitor, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    hub = serve((401, {}, b""))
    with pytest.raises(UserError, match="may want a token in HF_TOKEN"):
        fetch(FILE, monitor)
    assert tokens(hub) == [None]


@pytest.mark.parametrize("token", ["hf_made_up", "“hf_made_up”", "hf_made_up\v1"])
def test_a_bad_token_is_named_as_the_cause_and_never_quoted(serve, monitor, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    serve((401, {}, b""))
    with pytest.raises(UserError, match="HF_TOKEN") as caught:
        fetch(FILE, monitor)
    assert "made_up" not in str(caught.value)
    assert "connection" not in str(caught.value)


def test_a_busy_server_is_asked_again_when_it_says(serve):
    serve(
        (503, {"Retry-After": "soon"}, b""),
        (429, {"Retry-After": 40}, b""),
        (429, {"RateLimit": '"resolvers";r=0;t=55'}, b""),
        (502, {"Retry-After": formatdate(time.time() + 200, usegmt=True)}, b""),
    )
    monitor = Impatient()
    assert fetch(FILE, monitor).read_bytes() == BODY
    assert monitor.waits == [1, 40, 55, pytest.approx(150, abs=50)]


@pytest.mark.parametrize(
    ("reply", "requests", "words"),
    [
        ((500, {}, b""), 6, "500 Internal Server Error.*later"),
        ((429, {"Retry-After": 3600}, b""), 1, "429 Too Many Requests.*in 60 min"),
        ((404, {}, b""), 1, "404 Not Found.*does not have this file"),
    ],
)
def test_retries_end_with_the_true_cause(serve, reply, requests, words):
    hub = serve(*[reply] * 9)
    with pytest.raises(UserError, match=words):
        fetch(FILE, Impatient())
    assert len(hub.requests) == requests


def test_stop_ends_the_wait_for_a_retry(serve, recorder):
    hub = serve((429, {"Retry-After": 300}, b""))
    monitor = recorder(lambda job, event: isinstance(event, Progress) and job.stop())
    with pytest.raises(Cancelled):
        fetch(FILE, monitor)
    assert "trying again in 5 min" in monitor.of(Progress)[0].detail
    assert len(hub.requests) == 1


def test_a_connection_that_keeps_dropping_still_finishes(serve):
    serve(*[(200, {"Content-Length": 5000}, BODY[:cut]) for cut in range(500, 5000, 500)])
    assert fetch(FILE, Impatient()).read_bytes() == BODY


@pytest.mark.parametrize("reply", BAD_REPLIES)
def test_a_partial_file_survives_a_bad_reply(serve, monitor, reply):
    serve(BAD_REPLIES[reply])
    begin(BODY[:1000])
    with pytest.raises(UserError, match=r"127\.0\.0\.1 (answered|sent).*resumes"):
        fetch(FILE, monitor)
    assert FILE.partial.read_bytes() == BODY[:1000]
    assert fetch(FILE, monitor).read_bytes() == BODY


@pytest.mark.parametrize("kept", [PAGE, PAGE * 1000])
def test_a_partial_file_that_is_itself_wrong_is_fetched_again(serve, monitor, kept):
    serve()
    begin(kept)
    assert fetch(FILE, monitor).read_bytes() == BODY


@settings(max_examples=20)
@given(have=st.integers(0, 4999), cuts=st.lists(st.integers(0, 5000), min_size=1, max_size=4))
def test_a_server_that_ignores_ranges_gives_the_file_wherever_it_was_cut(serve, have, cuts):
    whole = 200, {}, BODY
    hub = serve(*[(200, {"Content-Length": 5000}, BODY[:cut]) for cut in cuts], whole)
    begin(BODY[:have])
    assert fetch(FILE, Impatient()).read_bytes() == BODY
    assert len(hub.requests) <= len(cuts) + 1


def test_a_host_that_cannot_be_reached_fails_at_once(serve):
    hub, monitor = serve(), Impatient()
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UserError, match=r"could not be reached .*refused"):
        fetch(FILE, monitor)
    assert monitor.waits == []


def test_a_full_disk_is_not_blamed_on_the_network(serve, monitor, monkeypatch):
    def full(path, *arguments, **options):
        if path == partial:
            raise OSError(28, "No space left on device")
        return opened(path, *arguments, **options)

    serve()
    partial, opened = FILE.partial, type(FILE.partial).open
    monkeypatch.setattr(type(partial), "open", full)
    with pytest.raises(UserError, match=r"could not be saved in .*No space left"):
        fetch(FILE, monitor)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_certificate_is_refused_by_name_until_the_system_trusts_it(
    serve, monitor, tmp_path, monkeypatch
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    serve(tls=tls)
    with pytest.raises(UserError, match=r"certificate of 127\.0\.0\.1 is not trusted"):
        fetch(FILE, monitor)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(UserError, match="SSL_CERT_FILE cannot be read"):
        fetch(FILE, monitor)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert fetch(FILE, monitor).read_bytes() == BODY
