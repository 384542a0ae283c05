"""sacreBLEU and chrF, over a test set and for each sentence."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.export import write_rows
from seqstudio.data.languages import is_unspaced
from seqstudio.data.pairs import Pairs
from seqstudio.models.spec import Scores
from seqstudio.tasks.translate.results import Judged
from seqstudio.tasks.translate.translator import Translator

Lines = Sequence[tuple[str, str, str]]
"""Source, reference and output."""


def score(translator: Translator, data: Pairs, monitor: Monitor) -> Scores:
    """Also reports the `Lines`, as a partial result."""
    from sacrebleu import BLEU, CHRF

    sources, references = zip(*(data.unfiltered or data.pairs), strict=True)
    outputs = translator.translate_each(sources, monitor)
    monitor.report(Partial(list(zip(sources, references, outputs, strict=True))))
    words = "char" if is_unspaced(translator.target) else None
    metrics = {
        "bleu": BLEU(tokenize=words, force=True),
        "bleu_lowercase": BLEU(tokenize=words, force=True, lowercase=True),
        "chrf": CHRF(),
    }
    scores = monitor.wait_for(
        lambda: {
            key: each.corpus_score(outputs, [references]).score for key, each in metrics.items()
        }
    )
    return {**scores, "signature": str(metrics["bleu"].get_signature()), "sentences": len(outputs)}


def copy_baseline(data: Pairs, _own: Scores, monitor: Monitor) -> Scores:
    """What leaving each sentence untranslated would score."""
    from sacrebleu import CHRF

    sources, references = zip(*(data.unfiltered or data.pairs), strict=True)
    return {"copy_chrf": monitor.wait_for(lambda: CHRF().corpus_score(sources, [references]).score)}


def judge(lines: Lines, monitor: Monitor) -> Iterator[Judged]:
    from sacrebleu import CHRF

    chrf = CHRF()
    for source, reference, output in monitor.track(lines, "Scoring each sentence"):
        own = chrf.sentence_score(output, [reference]).score
        yield Judged(source, reference, output, round(own, 1))


def write_table(file: Path, rows: Sequence[Judged], monitor: Monitor, *, new: bool = False) -> None:
    write_rows(file, [Judged._fields, *rows], monitor, new=new)
