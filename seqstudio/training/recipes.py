"""Recipes: everything about a training run but its data, as TOML."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import tomli_w

from seqstudio.core.errors import UserError
from seqstudio.data.text import read_text
from seqstudio.models import store
from seqstudio.models.registry import get_task, is_task
from seqstudio.models.store import About
from seqstudio.training.task import TrainableTask


@dataclass(frozen=True)
class Recipe:
    """A task, its training settings, and what the model's card is to say."""

    task: str
    settings: dict[str, Any] = field(default_factory=dict)
    about: About = field(default_factory=About)

    def changed(self, **values: Any) -> "Recipe":
        return replace(self, settings=self.settings | values)

    def located(self, folder: Path) -> "Recipe":
        """The recipe with the full path of each file that it names in `folder`."""
        named = self._files()
        models = {model.name for model in store.all_models()} if named else set()
        files = {key: folder / name for key, name in named.items() if name not in models}
        return self.changed(**{k: str(f.absolute()) for k, f in files.items() if f.is_file()})

    def shared_settings(self) -> dict[str, Any]:
        """The settings with each file named alone, as a path can give away a user or a client."""
        # A Windows path splits at either kind of slash.
        return self.settings | {k: PureWindowsPath(v).name for k, v in self._files().items()}

    def to_toml(self, with_folders: bool = False) -> str:
        """The recipe as text to share. Only a run's own copy is `with_folders`."""
        about = self.about.model_dump(exclude_defaults=True)
        shown = self.settings if with_folders else self.shared_settings()
        settings = {key: value for key, value in shown.items() if value is not None}
        return tomli_w.dumps({"task": self.task, "settings": settings, "about": about})

    def _files(self) -> dict[str, str]:
        texts = {key: str(value) for key, value in self.settings.items() if value}
        if is_task(self.task) and isinstance(task := get_task(self.task), TrainableTask):
            return {key: text for key, text in texts.items() if key in task.file_settings}
        # With no task to ask, any full path counts.
        return {key: text for key, text in texts.items() if Path(text).is_absolute()}


def read_recipe(path: Path, task: str) -> Recipe:
    """The recipe in a TOML file, or a refusal if it is not one for `task`."""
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
