"""Translating many short texts, such as captions, each by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import (
    Pair,
    detect_language,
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
        self._keys: dict[str, str] = {}
        self._obstacles: dict[str, str] = {}
        self._language_of = cache(_language_of)
        self.used: list[Route] = []
        """The routes that texts have needed, whether or not they are on disk."""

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

    def key(self, text: str, monitor: Monitor) -> str:
        """What changes whenever the text's translation may. Empty if no model translates it."""
        source = self._language_of(text)
        if source not in self._keys:
            self._keys[source] = ""
            if source != self.target and not self._obstacle(source, monitor):
                own = glossary_for(source, self.target), corrections_for(source, self.target)
                facts = self.route(source, monitor).key, *(sorted(each.items()) for each in own)
                self._keys[source] = sha256(ascii(facts).encode()).hexdigest()[:16]
        return self._keys[source]

    def translate(self, texts: Iterable[str], monitor: Monitor) -> Iterator[tuple[str, str, str]]:
        """Each distinct text with its translation and the doubt about that, as they are made.

        One that no model on disk can read has an empty translation, and the reason as its doubt.
        """
        by_language = defaultdict(list)
        for text in dict.fromkeys(texts):
            by_language[self._language_of(text)].append(text)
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
        """Why texts in that language cannot be translated, as a phrase; or nothing."""
        if source not in self._obstacles:
            try:
                self.used.append(route := self.route(source, monitor))
                way = direction(source, self.target)
                obstacle = "" if route.on_disk else f"the model for {way} is not downloaded yet"
            except UserError:
                if source == PIVOT:
                    raise
                obstacle = f"it seems to be in {language_name(source)}, for which there is no model"
            self._obstacles[source] = obstacle
        return self._obstacles[source]


def _language_of(text: str) -> str:
    has_latin = any(letter.isascii() and letter.isalpha() for letter in text)
    return (other_language(text, PIVOT) if has_latin else detect_language(text).code) or PIVOT
