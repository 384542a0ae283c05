"""Translating many short texts, such as captions, each by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import (
    Pair,
    direction,
    language_code,
    language_name,
    other_language,
)
from seqstudio.tasks.translate.glossary import glossary_for
from seqstudio.tasks.translate.memory import corrections_for
from seqstudio.tasks.translate.planning import plan_translation
from seqstudio.tasks.translate.routes import PIVOT, Route
from seqstudio.tasks.translate.segments import Translation


class TextTranslator:
    """Translates texts into one language, with the user's corrections and glossary.

    A text is taken for English unless it is surely in another language. `models` and `download`
    are as for `plan_translation`.
    """

    def __init__(
        self, target: str, models: Mapping[Pair, str] | None = None, download: bool = False
    ) -> None:
        self.target = language_code(target)
        self._models, self._download = models or {}, download
        self._routes: dict[str, Route] = {}
        self.missing: list[Route] = []
        """The routes that texts have needed, and that are not on disk."""

    def route(self, source: str, monitor: Monitor) -> Route:
        """The models for texts in that language, or a refusal if there are none."""
        if source not in self._routes:
            plan = plan_translation("", source, self.target, self._models, monitor, self._download)
            if self._download:
                monitor.notice(f"{plan.route}.", *plan.remarks)
            self._routes[source] = plan.route
        return self._routes[source]

    def check(self, monitor: Monitor) -> None:
        """Refuse a language that English cannot be translated into, before any other work."""
        if self.target != PIVOT:
            self.route(PIVOT, monitor)

    def key(self, monitor: Monitor) -> str:
        """What changes whenever the translation of an English text may."""
        if self.target == PIVOT:
            return PIVOT
        own = glossary_for(PIVOT, self.target), corrections_for(PIVOT, self.target)
        facts = self.route(PIVOT, monitor).key, *(sorted(each.items()) for each in own)
        return sha256(ascii(facts).encode()).hexdigest()[:16]

    def translate(self, texts: Iterable[str], monitor: Monitor) -> Iterator[tuple[str, str, str]]:
        """Each distinct text with its translation and the doubt about that, as they are made.

        One that no model on disk can read has an empty translation, and the reason as its doubt.
        """
        by_language = defaultdict(list)
        for text in monitor.track(list(dict.fromkeys(texts)), "Telling the languages"):
            by_language[other_language(text, PIVOT) or PIVOT].append(text)
        yield from ((text, text, "") for text in by_language.pop(self.target, ()))
        for source, own in by_language.items():
            if obstacle := self._obstacle(source, monitor):
                yield from ((text, "", obstacle) for text in own)
                continue
            languages = source, self.target
            translator = self.route(source, monitor).open(0, glossary_for(*languages), monitor)
            corrections = corrections_for(*languages).items()
            known = {sentence: Translation(text, corrected=True) for sentence, text in corrections}
            for text, segments in zip(
                own, translator.stream_each(own, known, monitor), strict=True
            ):
                doubts = dict.fromkeys(filter(None, (each.translation.doubt for each in segments)))
                yield text, "".join(each.text for each in segments), "; ".join(doubts)

    def _obstacle(self, source: str, monitor: Monitor) -> str:
        try:
            route = self.route(source, monitor)
        except UserError:
            if source == PIVOT:
                raise
            return f"it seems to be in {language_name(source)}, for which no model can be had"
        if route.on_disk:
            return ""
        self.missing.append(route)
        return f"the model for {direction(source, self.target)} is not downloaded yet"
