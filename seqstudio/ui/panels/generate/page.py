"""The Generate page: type a seed, and text streams in, to be edited and inspected."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.core.wording import counted
from seqstudio.models.registry import find_model, open_model
from seqstudio.tasks.generate.model import WRITES_EXAMPLES, WRITES_TEXT, Insight, NextToken
from seqstudio.tasks.generate.settings import MOST_VARIANTS, GenerateRequest, PageOptions
from seqstudio.tasks.generate.task import TASK
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.generate.draft import Draft
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import (
    STRETCH,
    Fold,
    button,
    check_box,
    column,
    delayed,
    label,
    row,
    text_box,
    text_of,
)
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.workers import Runner

_OPTIONS, _PAUSE_MILLISECONDS = 6, 200
_VISIBLE = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥", "&": "&&"})


class GeneratePage(UsePage):
    """A seed, and up to three drafts that continue it."""

    def __init__(self) -> None:
        super().__init__("generate")
        self.seed = text_box("Seed", "Type the opening words here.")
        self.seed.setFixedHeight(76)
        self.drafts = [Draft(f"Generated text {number + 1}") for number in range(MOST_VARIANTS)]
        self.draft = self.drafts[0]
        self.draft.setPlaceholderText(
            "Press Generate, and the model carries on from your words. "
            "To teach it your own style, drop a text file here."
        )
        self.inspector = Inspector()
        self.form = SettingsForm(PageOptions, ["length", "examples", "temperature", "variants"])
        self.more = SettingsForm(
            PageOptions, ["top_k", "top_p", "repetition", "stop", "random_seed"]
        )
        self._restore_forms()
        self._attempts, self._capabilities = 0, frozenset[str]()
        self.run_button = button("Generate", self.run, "primary", "creation")
        self.run_button.setToolTip("Ctrl+Enter")
        self.sample_button = button("Try a sample", self._try_sample)
        self.continue_button = button("Continue", lambda: self._write({self.draft: self.text()}))
        self.again_button = button("Regenerate", self._regenerate)
        self.again_button.setToolTip("Write the last part again, differently")
        self._results = (
            self.continue_button,
            self.again_button,
            button("Copy", lambda: QApplication.clipboard().setText(self.text())),
            button("Save…", lambda: save_text(self.banner, "text.txt", self.text())),
        )
        self.lay_out_with_options(
            column(
                self.seed, (row(*((each, 1) for each in self.drafts), gap=12), 1), self.inspector
            ),
            [self.form, Fold("More", self.more)],
            self.sample_button,
            *self._results,
            self.run_button,
        )
        for draft in self.drafts:
            draft.setVisible(draft is self.draft)
            draft.entered.connect(partial(self._choose, draft))
            draft.textChanged.connect(self._refresh)
            draft.cursorPositionChanged.connect(partial(self._refresh, changed=False))
        self.seed.textChanged.connect(
            lambda: self.sample_button.setVisible(self.seed.document().isEmpty())
        )
        self.inspector.picked.connect(lambda prompt: self._write({self.draft: prompt}))
        self.picker.changed.connect(self._model_changed)
        self.runner.ended.connect(self._ended)
        self.first_field = self.seed
        self._model_changed()

    def text(self) -> str:
        """The text of the variant that was last clicked."""
        return self.draft.text()

    def run(self) -> None:
        shown, self._attempts = self.drafts[: self.form.values()["variants"]], 0
        if self._write(dict.fromkeys(shown, text_of(self.seed)), afresh=True):
            for draft in self.drafts:
                draft.setVisible(draft in shown)
            self._choose(shown[0])

    def show_partial(self, value: tuple[Draft, str]) -> None:
        value[0].add(value[1])

    def _regenerate(self) -> None:
        self._attempts += 1
        self._write({self.draft: self.draft.prompt})

    def _write(self, prompts: Mapping[Draft, str], afresh: bool = False) -> bool:
        name, values = self.picker.name, self.form.values() | self.more.values()
        self.banner.clear()
        again = self.run if afresh else partial(self._write, prompts)
        if self.offer_model_download(name, again):
            return False
        remember("generate/request", values)
        del values["variants"]
        requests = {}
        for draft, prompt in prompts.items():
            draft.start(prompt, is_seed=afresh)
            draft.setReadOnly(True)
            own = dict(values)
            if own["random_seed"] is not None:  # The first variant is the one that the seed names.
                offset = self.drafts.index(draft) + MOST_VARIANTS * self._attempts
                own["random_seed"] = (own["random_seed"] + offset) % 2**31
            requests[draft] = GenerateRequest(seed=prompt, **own)

        def work(monitor: Monitor) -> dict[Draft, str]:
            model = open_model(name, TASK, monitor)
            return {
                draft: model.predict(request, monitor.relayed(partial(_addressed, monitor, draft)))
                for draft, request in requests.items()
            }

        def show(texts: dict[Draft, str]) -> None:
            for draft, text in texts.items():
                draft.complete(text)

        self.runner.run(work, show)
        self._refresh()
        return True

    def _choose(self, chosen: Draft) -> None:
        changed, self.draft = chosen is not self.draft, chosen
        several = not self.drafts[1].isHidden()
        for draft in self.drafts:
            draft.setProperty("chosen", several and draft is chosen)
            draft.style().unpolish(draft)
            draft.style().polish(draft)
        self._refresh(changed)

    def _ended(self) -> None:
        for draft in self.drafts:
            draft.flush()
            draft.setReadOnly(False)
        self._refresh()

    def _refresh(self, changed: bool = True) -> None:
        for action in self._results:
            action.setEnabled(not self.draft.document().isEmpty())
        self.continue_button.setEnabled(self.continue_button.isEnabled() and not self.runner.busy)
        inspectable = WRITES_TEXT in self._capabilities
        self.inspector.setVisible(inspectable and not self.draft.document().isEmpty())
        inspected = self.draft if inspectable and not self.runner.busy else None
        self.inspector.follow(self.picker.name, inspected, changed)

    def _model_changed(self) -> None:
        self._capabilities = frozenset[str]()
        with suppress(UserError):  # Using a damaged model reports that.
            self._capabilities = find_model(self.picker.name, TASK.name).capabilities
        self.form.show_setting("examples", WRITES_EXAMPLES in self._capabilities)
        self._refresh()

    def _try_sample(self) -> None:
        seed = "The" if self.picker.card else "The old lighthouse keeper had one rule:"
        self.seed.setPlainText("ROMEO:" if self.picker.name == TASK.starter else seed)
        self.run()

    def _restore_forms(self) -> None:
        try:
            last = PageOptions.parse(recall("generate/request", {}))
        except UserError:
            return
        for form in (self.form, self.more):
            form.set_values(last.model_dump())


class Inspector(QWidget):
    """The strip under a draft: what could come next at the cursor, and what was copied."""

    picked = Signal(str)
    """The text up to the cursor, with the picked token."""

    def __init__(self) -> None:
        super().__init__()
        self.runner = Runner(self)
        self.shade, self.remark = check_box("Shade unlikely tokens"), label(role="muted", wrap=True)
        self.shade.setToolTip("The darker, the less likely the model found it")
        self.shade.setChecked(recall("generate/shade", False))
        self.buttons = [
            button("Next token", partial(self._pick, index)) for index in range(_OPTIONS)
        ]
        for each in self.buttons:
            each.setMinimumWidth(44)  # Long tokens must not widen the window.
        self._title = label("At the cursor", "muted")
        self._options: Sequence[NextToken] = ()
        self._model, self._before, self._marked = "", "", False
        self._draft: Draft | None = None
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self._inspect)
        self.setLayout(
            column(row(self._title, *self.buttons, STRETCH, self.shade, gap=6), self.remark, gap=4)
        )
        self.shade.toggled.connect(partial(remember, "generate/shade"))
        self.shade.toggled.connect(lambda: self.follow(self._model, self._draft))
        self.runner.reported.connect(self._reported)
        self._show_options(())

    def follow(self, model: str, draft: Draft | None, changed: bool = True) -> None:
        """Inspect this draft, or none. Its marks stay unless the text or the model `changed`."""
        self._model, self._draft = model, draft
        self._marked &= not changed
        self.runner.stop()
        still_right = not changed and draft is not None and draft.before_cursor() == self._before
        for each in self.buttons:
            each.setEnabled(still_right)
        self._pause.start()

    def _inspect(self) -> None:
        name, draft = self._model, self._draft
        if not (draft and (text := draft.text())):
            self.remark.clear()
            self._show_options(())
            return
        before = self._before = draft.before_cursor()
        marked, shaded = self._marked, self.shade.isChecked()

        def work(monitor: Monitor) -> tuple[list[NextToken], Insight | None]:
            model = open_model(name, TASK, monitor)
            options = model.next_tokens(before, _OPTIONS, monitor)
            monitor.report(Partial(options))
            return options, None if marked else model.inspect(text, shaded, monitor)

        def show(result: tuple[list[NextToken], Insight | None]) -> None:
            options, insight = result
            self._show_options(options)
            if insight:
                self._marked = True
                draft.show_insight(insight)
                self.remark.setText(_about_copies(insight))

        self.runner.run(work, show)

    def _reported(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._show_options(event.value)

    def _show_options(self, options: Sequence[NextToken]) -> None:
        self._options = options
        self._title.setVisible(bool(options))
        for index, each in enumerate(self.buttons):
            each.setVisible(index < len(options))
        for each, option in zip(self.buttons, options, strict=False):
            each.setText(f"{option.text[:10].translate(_VISIBLE)}  {option.probability:.0%}")
            each.setAccessibleName(each.text())
            each.setToolTip("Replace what follows the cursor, starting with this")
            each.setEnabled(True)

    def _pick(self, index: int) -> None:
        self.picked.emit(self._before + self._options[index].text)


def _about_copies(insight: Insight) -> str:
    found = f"Underlined: {counted(len(insight.copied), 'passage')} from the training text."
    if insight.knows_corpus:
        return found if insight.copied else "No long passage is from the training text."
    unknown = "Copied passages can go unmarked: an export left out the record of the training text."
    return f"{found} {unknown}" if insight.copied else unknown


def _addressed(monitor: Monitor, draft: Draft, event: Event) -> None:
    """Pass an event on, with the draft that its piece of text is for."""
    monitor.report(Partial((draft, event.value)) if isinstance(event, Partial) else event)
