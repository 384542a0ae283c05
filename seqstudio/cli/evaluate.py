"""`seqstudio evaluate`"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from seqstudio.cli.options import settings_of
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import require_new
from seqstudio.tasks import models
from seqstudio.tasks.registry import get_task


def evaluate(options: Namespace, terminal: Terminal) -> None:
    if Path(options.model).is_file() and Path(options.model).suffix:
        from seqstudio.cli.embed import score_vectors

        score_vectors(options.model, options.data, settings_of(options), terminal)
        return
    task, partials = get_task(models.task_of(options.model)), list[Any]()
    if options.gallery:
        models.require_task(options.model, "caption")
        require_new(options.gallery)
    if options.table:
        models.require_task(options.model, "translate")
        require_new(options.table, ".csv", ".xlsx")
    terminal.on_partial = partials.append
    scores = models.evaluate(
        options.model, options.data, settings_of(options), terminal.monitor, options.held_out
    )
    terminal.print(json.dumps(scores))
    if options.table:
        from seqstudio.tasks.translate.scoring import judge, write_table

        rows = list(judge(partials[-1], terminal.monitor))
        write_table(options.table, rows, terminal.monitor, new=True)
    if task.name == "caption":
        from seqstudio.cli.caption import show_ranking

        show_ranking(partials[-1], options.model, task.headline(scores), options.gallery, terminal)
