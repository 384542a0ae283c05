"""The one kind of error that is not a bug."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """A setting that would settle an ambiguous input, with a label for each value it could take."""

    setting: str
    answers: Mapping[str, str]


class UserError(Exception):
    """An error that the user can put right. The message names the cause and the way out."""

    def __init__(self, message: str, question: Question | None = None) -> None:
        super().__init__(message)
        self.question = question


class MissingSettingsError(UserError):
    """A job cannot go on until the user types some values. `prompts` asks for each setting."""

    def __init__(self, message: str, prompts: Mapping[str, str]) -> None:
        super().__init__(message)
        self.prompts = prompts


class ModelFileError(ValueError):
    """A stored model's files are malformed, or do not fit each other."""
