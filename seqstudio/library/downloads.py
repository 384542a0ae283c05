"""Downloads that are pinned, verified, cancellable and resumable."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.paths import content_hash, home
from seqstudio.core.preferences import preferences
from seqstudio.core.wording import file_size

CHUNK_BYTES = 1 << 20
# A mirror can take minutes to send its first byte. Stop answers meanwhile.
CONNECT_SECONDS, SILENCE_SECONDS = 30, 300


@dataclass(frozen=True, kw_only=True)
class Download(ABC):
    title: str
    size: int
    sha256: str
    terms: str

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def address(self) -> str: ...

    @property
    def on_disk(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size

    @property
    def partial(self) -> Path:
        return self.path.with_name(f".{self.path.name}.partial")

    @property
    def received(self) -> int:
        """In bytes."""
        if self.on_disk:
            return self.size
        return self.partial.stat().st_size if self.partial.exists() else 0


@dataclass(frozen=True, kw_only=True)
class HubFile(Download):
    repository: str
    revision: str
    file: str

    @property
    def path(self) -> Path:
        """Its place in the hub's own cache, so that other programs share the one copy."""
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = "models--" + self.repository.replace("/", "--")
        return Path(HF_HUB_CACHE, folder, "snapshots", self.revision, self.file)

    def address(self) -> str:
        from huggingface_hub import constants, hf_hub_url

        if constants.HF_HUB_OFFLINE:
            raise UserError(
                f"{self.title} is not on this computer, and HF_HUB_OFFLINE forbids "
                "downloading it. Unset that variable and try again."
            )
        return hf_hub_url(self.repository, self.file, revision=self.revision)


@dataclass(frozen=True, kw_only=True)
class WebFile(Download):
    url: str
    stem: str
    """Of its file in the library."""

    @property
    def path(self) -> Path:
        return home() / "examples" / (self.stem + PurePosixPath(self.url).suffix)

    def address(self) -> str:
        return self.url


def describe(*downloads: Download) -> str:
    """What a user should know before agreeing: the size and the terms."""
    size, received = sum(each.size for each in downloads), sum(each.received for each in downloads)
    rest = f"{file_size(size - received)} to go of " if 0 < received < size else ""
    return f"{rest}{file_size(size)}, {downloads[0].terms}"


def all_on_disk(downloads: Iterable[Download]) -> bool:
    return all(download.on_disk for download in downloads)


def fetch(download: Download, monitor: Monitor) -> Path:
    """Return the file, downloading it first if need be. A file on disk costs no network call."""
    if download.on_disk:
        return download.path
    if preferences().offline:
        raise UserError(
            f"{download.title} is not on this computer, and SeqStudio is set to stay offline. "
            "Change that in Preferences, and try again."
        )
    monitor.phase(f"Downloading {download.title}")
    download.path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(download.partial.with_suffix(".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            monitor.check()
    try:
        if not download.on_disk:
            _receive(download, monitor)
            _verify(download, monitor)
            download.partial.replace(download.path)
    finally:
        lock.release()
    return download.path


def _receive(download: Download, monitor: Monitor) -> None:
    # `hf_hub_download` throws a cancelled download away, so it could not resume.
    import requests

    have = download.received
    if have >= download.size:
        return
    request = functools.partial(
        requests.get,
        download.address(),
        # A range counts bytes as sent, so they must not be compressed on the way.
        headers={"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {}),
        stream=True,
        timeout=(CONNECT_SECONDS, SILENCE_SECONDS),
    )
    try:
        response = monitor.wait_for(request)
        response.raise_for_status()
        resumed = response.status_code == requests.codes.partial_content
        chunks = response.iter_content(CHUNK_BYTES)
        with download.partial.open("ab" if resumed else "wb") as file:
            while chunk := monitor.wait_for(lambda: next(chunks, b"")):
                file.write(chunk)
                detail = f"{file_size(file.tell())} of {file_size(download.size)}, {download.terms}"
                monitor.report(Progress(file.tell() / download.size, detail))
    except requests.RequestException as error:
        cause = (
            f"the server answered {error.response.status_code} {error.response.reason}"
            if error.response is not None
            else "the connection was lost or never made"
        )
        raise UserError(
            f"The download of {download.title} failed: {cause}. Check your internet "
            "connection and try again; the download resumes where it stopped."
        ) from error


def _verify(download: Download, monitor: Monitor) -> None:
    monitor.phase("Checking the download")
    if content_hash(download.partial) != download.sha256:
        download.partial.unlink()
        raise UserError(f"The download of {download.title} arrived damaged. Try again.")
