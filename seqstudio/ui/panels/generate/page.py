"""Generate: type a seed, and text streams in."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QApplication

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.generate.settings import MOST_VARIANTS, GenerateRequest, PageOptions
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.generate.draft import Draft
from seqstudio.ui.panels.generate.inspector import Inspector
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import Fold, button, column, row
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.text import text_box, text_of

_SAMPLE_SEEDS = {"shakespeare": "ROMEO:", "smollm2": "The old lighthouse keeper had one rule:"}


class GeneratePage(UsePage):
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
        self._attempts = 0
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
        self.picker.changed.connect(self._refresh)
        self.runner.ended.connect(self._ended)
        self.first_field = self.seed
        self._refresh()

    def text(self) -> str:
        """Of the variant that was last clicked."""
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
        jobs = []
        for draft, prompt in prompts.items():
            draft.start(prompt, is_seed=afresh)
            draft.setReadOnly(True)
            own = dict(values)
            if own["random_seed"] is not None:  # The first variant is the one that the seed names.
                offset = self.drafts.index(draft) + MOST_VARIANTS * self._attempts
                own["random_seed"] = (own["random_seed"] + offset) % 2**31
            jobs.append((draft, GenerateRequest(seed=prompt, **own)))

        def work(monitor: Monitor) -> None:
            model = open_model(name, get_task("generate"), monitor)
            for draft, request in jobs:
                model.predict(request, monitor.relayed(partial(_addressed, monitor, draft)))

        self.runner.run(work)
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
        card = self.picker.card
        trained_here = card is not None
        self.form.show_setting("examples", bool(card and card.settings.get("unit") != "text"))
        self.inspector.setVisible(trained_here and not self.draft.document().isEmpty())
        resting = self.runner.busy or not trained_here
        self.inspector.follow(self.picker.name, None if resting else self.draft, changed)

    def _try_sample(self) -> None:
        self.seed.setPlainText(_SAMPLE_SEEDS.get(self.picker.name, "The"))
        self.run()

    def _restore_forms(self) -> None:
        try:
            last = PageOptions.parse(recall("generate/request", {}))
        except UserError:
            return
        for form in (self.form, self.more):
            form.set_values(last.model_dump())


def _addressed(monitor: Monitor, draft: Draft, event: Event) -> None:
    """The worker only names the draft. The window writes to it."""
    monitor.report(Partial((draft, event.value)) if isinstance(event, Partial) else event)
