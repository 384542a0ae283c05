"""The tasks by name."""

from functools import cache
from importlib import import_module
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.task import Task

TASK_NAMES = ("generate", "caption", "translate", "forecast", "classify", "embed")


@cache
def get_task(name: str) -> Task[Any, Any]:
    """Imported on demand, so that a command pays only for its own task."""
    if name not in TASK_NAMES:
        raise UserError(f"This SeqStudio has no “{name}” task. Update it to use this model.")
    return getattr(import_module(f"seqstudio.tasks.{name}.task"), f"{name.title()}Task")()
