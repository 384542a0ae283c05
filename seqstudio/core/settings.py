"""Typed settings: the one source of forms, `--set`, recipes and their checks."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from seqstudio.core.errors import UserError


def setting(
    title: str,
    description: str,
    blank: str = "",
    several: bool = False,
    titles: Mapping[str, str] | None = None,
    **limits: Any,
) -> Any:
    """A field's label, help text and range, for use inside `Annotated`.

    A form shows `blank` for an empty text, or for the lowest number. A text with `several` is a
    list of names. `titles` are what a form calls the choices.
    """
    extra: dict[str, Any] = {"blank": blank, "several": several, "titles": titles or {}}
    return Field(title=title, description=description, json_schema_extra=extra, **limits)


def blank_of(field: FieldInfo) -> str:
    """What a form shows for an empty text or the lowest number."""
    extra = field.json_schema_extra
    return str(extra["blank"]) if isinstance(extra, dict) else ""


def titles_of(field: FieldInfo) -> Any:
    """What a form calls a field's choices."""
    extra = field.json_schema_extra
    return extra["titles"] if isinstance(extra, dict) else {}


def limits_of(field: FieldInfo) -> dict[str, Any]:
    """A number field's bounds, by pydantic's names for them."""
    names = ("ge", "le")
    return {n: getattr(rule, n) for rule in field.metadata for n in names if hasattr(rule, n)}


def base_name(settings: Mapping[str, Any]) -> str:
    """The model that settled settings go on from. Empty if they start from scratch."""
    name = settings.get("start_from", "")
    return "" if name == "none" else name


def takes_several(field: FieldInfo) -> bool:
    """Whether a text field is a list of names."""
    return isinstance(field.json_schema_extra, dict) and bool(field.json_schema_extra["several"])


class Settings(BaseModel):
    """A set of typed, validated values that a user can change."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate what a user typed, and say in their words what is wrong with it."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise UserError(" ".join(map(cls._explain, error.errors()))) from error

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if not problem["loc"]:
            return f"{reason}."
        key = str(problem["loc"][0])
        if key in cls.model_fields:
            return f"“{key}” cannot be {problem['input']!r}: {reason}."
        close = difflib.get_close_matches(key, cls.model_fields, n=1)
        hint = f"Did you mean “{close[0]}”?" if close else f"Use: {', '.join(cls.model_fields)}."
        return f"There is no setting “{key}”. {hint}"


class ReadOptions(Settings):
    """The settings for reading a task's files. They describe the files, not a model."""

    encoding: Annotated[
        str, setting("Text encoding", "For example cp1251. Leave empty to detect it.", "Automatic")
    ] = ""
