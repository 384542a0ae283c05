"""Keeping what an earlier model has learned out of the parts that score a new one."""

from seqstudio.core.errors import UserError
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.models import store
from seqstudio.tasks.generate.copies import RUNS_FILE, Runs, copied_shares
from seqstudio.tasks.generate.settings import GenerateSettings
from seqstudio.tasks.generate.units import examples_in

_SEEN_SHARE = 0.5


def unseen_held_out(split: Split[Corpus], settings: GenerateSettings) -> Split[Corpus]:
    """Seen examples, or seen lines of running text, go to the training part."""
    runs = Runs.model_validate_json(store.find(settings.start_from).assets()[RUNS_FILE])
    running = settings.unit == "text"

    def pieces(part: Corpus) -> list[str]:
        return part.text.split("\n") if running else examples_in(part, settings.unit)

    def joined(texts: list[str]) -> Corpus:
        return Corpus("\n".join(texts)) if running else Corpus.of(texts)

    seen: list[str] = []
    held_out = []
    for texts in map(pieces, (split.validation, split.test)):
        shares = list(zip(texts, copied_shares(texts, runs), strict=True))
        seen += (text for text, share in shares if share > _SEEN_SHARE)
        held_out.append(joined([text for text, share in shares if share <= _SEEN_SHARE]))
        if not held_out[-1].text.strip():
            raise UserError(
                f"“{settings.start_from}” has learned the text that would be held out, so no test "
                "would be fair. Use new text, or start from scratch."
            )
    return Split(joined(pieces(split.train) + seen), *held_out) if seen else split
