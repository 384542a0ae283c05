"""Recipes: everything about a training run but its data, as TOML."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from seqstudio.core.errors import UserError
from seqstudio.library.cards import About
from seqstudio.readers.text import read_text


@dataclass(frozen=True)
class Recipe:
    task: str
    settings: dict[str, Any] = field(default_factory=dict)
    about: About = field(default_factory=About)

    def changed(self, **values: Any) -> "Recipe":
        return replace(self, settings=self.settings | values)

    def to_toml(self) -> str:
        about = self.about.model_dump(exclude_defaults=True)
        settings = {key: value for key, value in self.settings.items() if value is not None}
        return tomli_w.dumps({"task": self.task, "settings": settings, "about": about})


def read_recipe(path: Path, task: str) -> Recipe:
    try:
        content = tomllib.loads(read_text(path).text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"The recipe {path.name} is not valid TOML: {error}.") from error
    if (other := content.pop("task", task)) != task:
        raise UserError(f"The recipe {path.name} is for {other}, not for {task}.")
    settings, about = content.pop("settings", {}), content.pop("about", {})
    if content or not isinstance(settings, dict) or not isinstance(about, dict):
        raise UserError(
            f"The recipe {path.name} may hold only “task”, a [settings] table and an [about] "
            "table. Put each setting under [settings]."
        )
    return Recipe(task, settings, About.parse(about))
