"""Recipes: everything about a training run but its data, as TOML."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from seqstudio.core.errors import UserError
from seqstudio.core.sharing import FILE_SETTINGS, without_folders
from seqstudio.data.text import read_text
from seqstudio.models import store
from seqstudio.models.cards import About


@dataclass(frozen=True)
class Recipe:
    task: str
    settings: dict[str, Any] = field(default_factory=dict)
    about: About = field(default_factory=About)

    def changed(self, **values: Any) -> "Recipe":
        return replace(self, settings=self.settings | values)

    def located(self, folder: Path) -> "Recipe":
        """The recipe with the full path of each file that it names in `folder`."""
        named = {key: str(self.settings[key]) for key in FILE_SETTINGS if self.settings.get(key)}
        models = {model.name for model in store.all_models()} if named else set()
        files = {key: folder / name for key, name in named.items() if name not in models}
        return self.changed(**{k: str(f.absolute()) for k, f in files.items() if f.is_file()})

    def to_toml(self, with_folders: bool = False) -> str:
        """The recipe as text to share. Only a run's own copy is `with_folders`."""
        about = self.about.model_dump(exclude_defaults=True)
        shown = self.settings if with_folders else without_folders(self.settings)
        settings = {key: value for key, value in shown.items() if value is not None}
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
    return Recipe(task, settings, About.parse(about)).located(path.parent)
