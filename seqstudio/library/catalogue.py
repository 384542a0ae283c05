"""What is ready to use beside the model folders: methods, and the downloads that tasks need."""

from dataclasses import dataclass

from seqstudio.library.downloads import VGG16, Download


@dataclass(frozen=True)
class ReadyMethod:
    name: str
    task: str
    title: str


METHODS = (
    ReadyMethod("auto", "forecast", "Auto (ETS and Theta)"),
    ReadyMethod("ets", "forecast", "ETS"),
    ReadyMethod("theta", "forecast", "Theta"),
    ReadyMethod("lstm", "forecast", "LSTM (trains now)"),
    ReadyMethod("seasonal-naive", "forecast", "Seasonal naive"),
    ReadyMethod("naive", "forecast", "Naive"),
)

DOWNLOADS_BY_TASK: dict[str, Download] = {"caption": VGG16}


def ready_method(name: str) -> ReadyMethod | None:
    return next((method for method in METHODS if method.name == name.casefold()), None)


def title_of(name: str) -> str:
    method = ready_method(name)
    return method.title if method else name
