"""Downloads that are pinned, verified, cancellable and resumable."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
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

    @property
    def path(self) -> Path:
        return home() / "examples" / (self.title + PurePosixPath(self.url).suffix)

    def address(self) -> str:
        return self.url


def describe(*downloads: Download) -> str:
    """What a user should know before agreeing: the size and the terms."""
    return f"{file_size(sum(each.size for each in downloads))}, {downloads[0].terms}"


VGG16 = HubFile(
    title="VGG16",
    repository="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    file="model.safetensors",
    size=553_432_986,
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    terms="BSD 3-Clause licence, from Hugging Face",
)
CHRONOS = HubFile(
    title="Chronos-2",
    repository="amazon/chronos-2",
    revision="915ec4364a8c2ad819c5cbfaf17fb092943969b0",
    file="model.safetensors",
    size=477_930_472,
    sha256="ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
    terms="Apache 2.0 licence, from Hugging Face",
)


def _apache_files(
    title: str, repository: str, revision: str, files: Mapping[str, tuple[int, str]]
) -> tuple[HubFile, ...]:
    """`files` gives each one's size and SHA-256, the weights first."""
    terms = "Apache 2.0 licence, from Hugging Face"
    shared = {"title": title, "repository": repository, "revision": revision, "terms": terms}
    return tuple(
        HubFile(file=file, size=size, sha256=sha256, **shared)
        for file, (size, sha256) in files.items()
    )


_T5_PIECES = 791_656, "d60acb128cf7b7f2536e8f38a5b18a05535c9e14c7a355904270e15b0945ea86"
SMOLVLM = _apache_files(
    "SmolVLM",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    {
        "model.safetensors": (
            513_028_808,
            "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
        ),
        "tokenizer.json": (
            3_548_256,
            "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a",
        ),
    },
)
T5_SMALL = _apache_files(
    "T5 small",
    "google-t5/t5-small",
    "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    {
        "model.safetensors": (
            242_043_056,
            "bd944e5f1b3ad9b70dd9d00010a517059e19265671076b8b0a4a58d9491842bc",
        ),
        "spiece.model": _T5_PIECES,
    },
)
FLAN_T5_BASE = _apache_files(
    "FLAN-T5 base",
    "google/flan-t5-base",
    "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    {
        "model.safetensors": (
            990_345_061,
            "1dfb70afdcedceb9f9fae2f9b68e004ad934361fb35b9b2bd50b45ea90790fc8",
        ),
        "spiece.model": _T5_PIECES,
    },
)
MINILM = _apache_files(
    "MiniLM",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "model.safetensors": (
            90_868_376,
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        ),
        "tokenizer.json": (
            466_247,
            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        ),
    },
)
SMOLLM2 = _apache_files(
    "SmolLM2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    {
        "model.safetensors": (
            269_060_552,
            "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        ),
        "tokenizer.json": (
            2_104_556,
            "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        ),
    },
)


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
    monitor.phase(f"Downloading {download.title} ({describe(download)})")
    download.path.parent.mkdir(parents=True, exist_ok=True)
    partial = download.path.with_name(f".{download.path.name}.partial")
    lock = FileLock(partial.with_suffix(".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            monitor.check()
    try:
        if not download.on_disk:
            _receive(download, partial, monitor)
            _verify(download, partial, monitor)
            partial.replace(download.path)
    finally:
        lock.release()
    return download.path


def _receive(download: Download, partial: Path, monitor: Monitor) -> None:
    # `hf_hub_download` throws a cancelled download away, so it could not resume.
    import requests

    have = partial.stat().st_size if partial.exists() else 0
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
        with partial.open("ab" if resumed else "wb") as file:
            while chunk := monitor.wait_for(lambda: next(chunks, b"")):
                file.write(chunk)
                detail = file_size(file.tell())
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


def _verify(download: Download, partial: Path, monitor: Monitor) -> None:
    monitor.phase("Checking the download")
    if content_hash(partial) != download.sha256:
        partial.unlink()
        raise UserError(f"The download of {download.title} arrived damaged. Try again.")
