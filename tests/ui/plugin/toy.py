"""A task that counts, with no training, as another package would add it."""

from dataclasses import dataclass

from seqstudio.data.kinds import FileKind
from seqstudio.models.registry import open_model
from seqstudio.models.spec import Model, ModelSpec
from seqstudio.models.task import PageFiles, Task


@dataclass(frozen=True)
class Count:
    number: int
    unit: str


class Counter(Model[str, Count]):
    def __init__(self, unit, split):
        self.unit, self.split = unit, split

    def predict(self, request, monitor):
        return Count(len(self.split(request)), self.unit)


class CountTask(Task[Counter]):
    name = "count"
    title = "Count"
    icon = "counter"
    purpose = "Count what a text is made of."
    summary = "count the words in a text"
    page = "toy_page:CountPage"
    command = "toy"
    use_files = PageFiles(opens=[FileKind("tally", [".tally"])])
    starter = "words"
    models = (ModelSpec(name="words", task="count", load=lambda _: Counter("words", str.split)),)


TASK = CountTask()
LETTERS = ModelSpec(name="letters", task="count", load=lambda _: Counter("letters", list))


def add_arguments(parser):
    parser.add_argument("text")
    parser.add_argument("--model", default=TASK.starter)


def run(options, terminal):
    model = open_model(options.model, TASK, terminal.monitor)
    count = model.predict(options.text, terminal.monitor)
    terminal.print(f"{count.number} {count.unit}")
