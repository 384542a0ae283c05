"""Receiving one file over HTTP, with the Hugging Face client's library and rules for retries.

`hf_hub_download` itself throws a stopped download away, and cannot be stopped while it waits.
"""

import ssl
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from pathlib import Path

import httpx2
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.wording import duration, file_size

CHUNK_BYTES = 1 << 20
# A mirror can take minutes to send its first byte. Stop answers meanwhile.
CONNECT_SECONDS, SILENCE_SECONDS = 30, 300
RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 8)
# The hub counts requests over five minutes.
_LONGEST_WAIT_SECONDS = 330
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class TransferError(UserError):
    """A failed request. `wait` is the least time before another, or None if none would help."""

    def __init__(self, cause: str, way_out: str, wait: float | None = None) -> None:
        super().__init__(f"{cause}. {way_out}")
        self.cause, self.way_out, self.wait = cause, way_out, wait


class RefusedError(TransferError):
    """The server does not have the file, or will not give it. The way out is the hub's."""


def receive(
    url: str, token: str | None, file: Path, size: int, monitor: Monitor, exact: bool = True
) -> None:
    """Extend `file` to `size` bytes. Whatever goes wrong, the bytes that it had stay.

    Unless it is `exact`, `size` is only a limit, and the server says how long the file is.
    `token` goes to the host of `url` alone: the client drops it on a redirect to another.
    """
    waits = list(RETRY_SECONDS)
    with _client() as client:
        while (have := _length(file)) < size:
            try:
                _append(client, url, token, file, size, exact, monitor)
                return
            except TransferError as error:
                if _length(file) > have:
                    waits = list(RETRY_SECONDS)
                if error.wait is None or not waits:
                    raise
                seconds = max(waits.pop(0), error.wait)
                detail = f"{error.cause}; trying again in {duration(seconds)}"
                monitor.report(Progress(_length(file) / size, detail))
                monitor.sleep(seconds)


def file_facts(url: str, token: str | None, monitor: Monitor) -> tuple[str, str]:
    """The size and checksum that the hub states for a file, without its content."""
    headers = {"Accept-Encoding": "identity"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with _client() as client:
        try:
            response = monitor.wait_for(lambda: client.head(url, headers=headers))
        except httpx2.RequestError as error:
            raise _connection_error(error) from error
    if not response.is_success:
        raise _status_error(response)
    # A large file is served by another host, and the redirect to it has the hub's own facts.
    answers = [each.headers for each in (*response.history, response)]
    size, tag = (
        next((each[linked] for each in answers if linked in each), response.headers.get(plain, ""))
        for linked, plain in (("X-Linked-Size", "Content-Length"), ("X-Linked-ETag", "ETag"))
    )
    return size, tag.removeprefix("W/").strip('"')


def _length(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _client() -> httpx2.Client:
    """It trusts the system's certificates, and takes its proxy from the environment."""
    timeout = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
    try:
        return httpx2.Client(follow_redirects=True, timeout=timeout)
    except OSError as error:
        raise TransferError(
            f"the certificates in SSL_CERT_FILE cannot be read ({error.strerror})",
            "Correct or unset that variable.",
        ) from error
    except (ImportError, ValueError, httpx2.InvalidURL) as error:
        raise TransferError(
            "this computer's proxy setting cannot be used", "Set HTTPS_PROXY to an HTTP proxy."
        ) from error


def _append(
    client: httpx2.Client,
    url: str,
    token: str | None,
    file: Path,
    size: int,
    exact: bool,
    monitor: Monitor,
) -> None:
    """Make one request, for all that `file` lacks."""
    have = _length(file)
    # A range counts bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    if token:
        headers["Authorization"] = f"Bearer {token}"
    request = client.build_request("GET", url, headers=headers)
    try:
        response = monitor.wait_for(lambda: client.send(request, stream=True))
        try:
            _write_body(response, file, size, exact, monitor)
        finally:
            response.close()
    except httpx2.RequestError as error:
        raise _connection_error(error) from error


def _write_body(
    response: httpx2.Response, file: Path, size: int, exact: bool, monitor: Monitor
) -> None:
    have, headers = _length(file), response.headers
    if have and not exact and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return  # It was whole already.
    if not response.is_success:
        raise _status_error(response)
    # A server that ignores the range starts again from the first byte.
    position = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
    length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
    announced = position + int(length) if length.isdecimal() else None
    total = size if exact else announced
    wrong_file = TransferError(
        f"{response.url.host} sent something other than the file",
        "If this network has a sign-in page, sign in and try again.",
    )
    span = f"bytes {position}-{f'{total - 1}/{total}' if total else ''}"
    if announced not in (None, total) or not headers.get("Content-Range", span).startswith(span):
        raise wrong_file
    if total and total > size:
        raise wrong_file
    chunks = response.iter_bytes(CHUNK_BYTES)
    with file.open("ab") as opened:
        while position <= size and (chunk := monitor.wait_for(lambda: next(chunks, b""))):
            if position + len(chunk) > have:
                opened.write(chunk[max(have - position, 0) :])
            position += len(chunk)
            detail = file_size(position) + (f" of {file_size(total)}" if total else "")
            monitor.report(Progress(min(position / (total or size), 1), detail))
        if position > size or total not in (None, position):
            opened.truncate(have)
            raise wrong_file


def _status_error(response: httpx2.Response) -> TransferError:
    status = response.status_code
    cause = (
        f"{response.url.host} answered {status} {httpx2.codes.get_reason_phrase(status)}".strip()
    )
    if status in _BUSY or response.is_server_error:
        wait = _wait_asked(status, response.headers)
        when = f"in {duration(wait)}" if wait else "later"
        way_out = f"The server is busy or out of order. Try again {when}."
        return TransferError(cause, way_out, wait if wait <= _LONGEST_WAIT_SECONDS else None)
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return TransferError(cause, "Give your name and password in the proxy's address.")
    if status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return RefusedError(cause, "It does not have this file. Check any mirror in HF_ENDPOINT.")
    if "Authorization" in response.request.headers:
        way_out = "It refused your token. Renew or remove it (HF_TOKEN, or “hf auth login”)."
        return RefusedError(cause, way_out)
    way_out = "This network may block it, or a hub may want a token in HF_TOKEN."
    return RefusedError(cause, way_out)


def _wait_asked(status: int, headers: Mapping[str, str]) -> float:
    """In seconds, by the hub's RateLimit header or by Retry-After."""
    limit = parse_ratelimit_headers(headers)
    if status == HTTPStatus.TOO_MANY_REQUESTS and limit and not limit.remaining:
        return float(limit.reset_in_seconds)
    after = headers.get("Retry-After", "")
    if after.isdecimal():
        return int(after)
    date = parsedate_tz(after)
    return max(mktime_tz(date) - time.time(), 0) if date else 0


def _connection_error(error: httpx2.RequestError) -> TransferError:
    host, check = error.request.url.host, "Check your connection and any proxy, and try again."
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return TransferError(
                f"the certificate of {host} is not trusted ({cause.verify_message})",
                "Check this computer's clock. If your network inspects traffic, add its "
                "certificate to the system's, or name its file in SSL_CERT_FILE.",
            )
    match error:
        case httpx2.ProxyError():
            return TransferError(f"the proxy refused to connect to {host} ({error})", check)
        # With no network at all, retries would only hold up what can be done without the file.
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return TransferError(f"{host} could not be reached ({error})", check)
        case httpx2.TimeoutException():
            return TransferError(f"{host} stopped answering", check, wait=0)
        case httpx2.NetworkError() | httpx2.RemoteProtocolError():
            return TransferError("the connection was lost", check, wait=0)
    return TransferError(f"the request to {host or 'the server'} failed ({error})", check)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
