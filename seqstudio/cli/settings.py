"""`seqstudio settings`"""

import json
from argparse import Namespace
from typing import get_args

from seqstudio.cli.terminal import Terminal
from seqstudio.tasks.registry import get_task


def settings(options: Namespace, terminal: Terminal) -> None:
    for key, field in get_task(options.task).settings_type.model_fields.items():
        choices = [each for each in get_args(field.annotation) if isinstance(each, str)]
        among = f" One of: {', '.join(choices)}." if choices else ""
        terminal.print(f"{key} = {json.dumps(field.default)}\n    {field.description}{among}")
