"""The Use page of the toy task."""

from seqstudio.models.registry import open_model
from seqstudio.ui.page import UsePage
from seqstudio.ui.widgets.basics import button, column, label, text_box


class CountPage(UsePage):
    def __init__(self):
        super().__init__("count")
        self.text, self.result = text_box("Text", ""), label()
        self.lay_out_with_options(column(self.text, self.result), [], button("Tally", self.run))

    def open_paths(self, paths):
        self.text.setPlainText(paths[0].read_text())
        self.run()

    def run(self):
        name, text = self.picker.name, self.text.toPlainText()
        self.runner.run(
            lambda monitor: open_model(name, self.task, monitor).predict(text, monitor),
            lambda count: self.result.setText(f"{count.number} {count.unit}"),
        )
