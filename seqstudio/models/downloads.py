"""Downloads that are pinned, verified, cancellable and resumable."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from seqstudio.core.cache import checksum, known_checksum, record_checksum, stamp
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Progress
from seqstudio.core.paths import content_hash, home, replace
from seqstudio.core.preferences import preferences, preferences_fault
from seqstudio.core.wording import file_size


@dataclass(frozen=True, kw_only=True)
class Download(ABC):
    """A file to download, pinned by its size and checksum unless a subclass checks it otherwise."""

    title: str
    size: int
    sha256: str
    terms: str

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def address(self) -> str: ...

    def token(self) -> str | None:
        """The user's credential for the host of `address`."""
        return None

    def ban(self) -> str:
        """What forbids downloading it, with the way out; or nothing."""
        if not preferences().offline:
            return ""
        if preferences_fault():
            return "SeqStudio stays offline because its preferences are damaged. Save them again."
        return "SeqStudio is set to stay offline. Change that in Preferences, and try again."

    @property
    def on_disk(self) -> bool:
        """Whether it is there, and not known to be damaged. This does not read the file."""
        if not self.path.is_file() or self.path.stat().st_size != self.size:
            return False
        return known_checksum(self.path) in (None, self.sha256)

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{suffix}")

    @property
    def partial(self) -> Path:
        return self.beside("partial")

    @property
    def marker(self) -> Path:
        """An empty file, which says that SeqStudio downloaded this one."""
        return self.beside("seqstudio")

    @property
    def own_files(self) -> list[Path]:
        """What SeqStudio may delete of it, which is nothing that another program downloaded."""
        # Version 0.1 left only its lock. The hub's client leaves a link, where it can.
        markers = [self.marker, self.beside("lock")]
        own = any(each.exists() for each in markers) and not self.path.is_symlink()
        return [self.partial, self.path, *markers] if own else [self.partial]

    @property
    def received(self) -> int:
        """In bytes."""
        if self.on_disk:
            return self.size
        return self.partial.stat().st_size if self.partial.exists() else 0

    @property
    def stored_size(self) -> int:
        """The bytes that it takes once it is on disk."""
        return self.size

    @property
    def exact_size(self) -> bool:
        return True

    @property
    def fingerprint(self) -> str:
        """What changes with its content."""
        return self.sha256

    def matches(self, monitor: Monitor) -> bool:
        """Whether what is on disk has the right checksum."""
        return checksum(self.path, monitor, f"Checking {self.title}") == self.sha256

    def accepts(self, digest: str) -> bool:
        """Whether the `partial` file, which is complete and has this SHA-256, is the right one."""
        return digest == self.sha256

    def retrieve(self, monitor: Monitor) -> None:
        """Download what is missing, check it and put it in place. Only `fetch` calls this."""
        from seqstudio.models.transfer import TransferError

        resumed = self.received > 0
        try:
            self.receive(self.address(), self.partial, self.size, monitor)
        except TransferError as error:
            raise self.failed(str(error)) from error
        except OSError as error:
            cause = f"it could not be saved in {self.path.parent} ({error.strerror})."
            raise self.failed(cause) from error
        monitor.phase("Checking the download")
        if self.accepts(digest := monitor.wait_for(lambda: content_hash(self.partial))):
            # This replaces a link into the hub's cache, and leaves the file that it points to.
            replace(self.partial, self.path)
            self.marker.touch()
            record_checksum(self.path, stamp(self.path), digest)
            return
        self.partial.unlink()
        if not resumed:
            raise UserError(f"The download of {self.title} arrived damaged. Try again.")
        # The fault may lie in the part that was kept.
        monitor.phase(f"Downloading {self.title} from the start")
        self.retrieve(monitor)

    def receive(self, address: str, file: Path, size: int, monitor: Monitor) -> None:
        """Complete `file`, with the terms beside its progress. An inexact `size` is a limit."""
        from seqstudio.models.transfer import receive

        def with_terms(event: Event) -> None:
            if isinstance(event, Progress):
                event = Progress(event.fraction, f"{event.detail} · {self.terms}")
            monitor.report(event)

        token = monitor.wait_for(self.token)  # The hub's client may renew it over the network.
        receive(address, token, file, size, monitor.relayed(with_terms), self.exact_size)

    def failed(self, cause: str) -> UserError:
        """The error for a download that did not arrive."""
        kept = " The download resumes where it stopped." if self.received else ""
        return UserError(f"The download of {self.title} failed: {cause}{kept}")


@dataclass(frozen=True, kw_only=True)
class HubFile(Download):
    """A file on the Hugging Face hub."""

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
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.repository, self.file, revision=self.revision)

    def token(self) -> str | None:
        from huggingface_hub.utils import get_token_to_send  # type: ignore[attr-defined]

        token = get_token_to_send(None)
        # The HTTP library would refuse it too, in words that quote it.
        if token and not (token.isascii() and token.isprintable()):
            raise UserError("HF_TOKEN holds characters that no token has. Copy it again.")
        return token

    def ban(self) -> str:
        from huggingface_hub.constants import HF_HUB_OFFLINE

        if HF_HUB_OFFLINE:
            return "HF_HUB_OFFLINE forbids downloading it. Unset that variable and try again."
        return super().ban()


@dataclass(frozen=True, kw_only=True)
class WebFile(Download):
    """A file of example data at a web address."""

    url: str
    stem: str
    """Of its file in the library."""

    @property
    def path(self) -> Path:
        return home() / "examples" / (self.stem + PurePosixPath(self.url).suffix)

    @property
    def own_files(self) -> list[Path]:
        return [self.partial, self.path, self.marker]

    def address(self) -> str:
        return self.url


def describe(*downloads: Download) -> str:
    """What a user should know before agreeing: the size and the terms."""
    size, received = sum(each.size for each in downloads), sum(each.received for each in downloads)
    rest = f"{file_size(size - received)} to go of " if 0 < received < size else ""
    amount = rest + file_size(size)
    if not all(each.exact_size for each in downloads):
        amount = f"about {amount.replace('.0 ', ' ')}"
    terms = "; ".join(dict.fromkeys(each.terms for each in downloads))
    return f"{amount}, {terms}"


def all_on_disk(downloads: Iterable[Download]) -> bool:
    """Whether all are there, and none is known to be damaged."""
    return all(download.on_disk for download in downloads)


def fetch(download: Download, monitor: Monitor) -> Path:
    """Return the file, downloading it first if it is missing or damaged.

    An intact file costs no network call.
    """
    if is_intact(download, monitor):
        return download.path
    damaged = download.path.exists()
    fault = "is damaged on" if damaged else "is not on"
    if ban := download.ban():
        raise UserError(f"{download.title} {fault} this computer, and {ban}")
    if damaged:
        monitor.notice(f"{download.title} was damaged on this computer, so it is downloaded again.")
    monitor.phase(f"Downloading {download.title}")
    download.path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(download.beside("partial.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            monitor.check()
    try:
        if not is_intact(download, monitor):
            download.retrieve(monitor)
    finally:
        lock.release()
    return download.path


def is_intact(download: Download, monitor: Monitor) -> bool:
    """Whether it is on disk with the right checksum. It reads the file if that has changed."""
    return download.on_disk and download.matches(monitor)


def never_replaced(downloads: Iterable[Download], monitor: Monitor) -> bool:
    """Whether all are intact, and were on disk before SeqStudio checked files at each use.

    Only then can results from that time be trusted.
    """
    return all(not each.marker.exists() and is_intact(each, monitor) for each in downloads)


def own_files(downloads: Iterable[Download]) -> list[Path]:
    """What SeqStudio may delete of these downloads."""
    return [path for each in downloads for path in each.own_files]
