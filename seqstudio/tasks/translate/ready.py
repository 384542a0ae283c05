"""The ready models of the translate task."""

from seqstudio.models import pinned
from seqstudio.models.spec import ModelSpec, deferred

MODELS = (
    ModelSpec(
        name="flan-t5-base",
        task="translate",
        about="A general model by Google. It knows the words of the news, and is slow. It can "
        "change the meaning, and leave a single word untranslated.",
        files=pinned.FLAN_T5_BASE,
        language_pairs=tuple((source, "en") for source in ("de", "fr", "es", "pt", "it", "ro")),
        memory=350_000_000,
        load=deferred("seqstudio.tasks.translate.t5:T5", "flan-t5-base", pinned.FLAN_T5_BASE),
    ),
    ModelSpec(
        name="t5-small",
        task="translate",
        about="A small model by Google, trained on news and parliamentary speech. It can be too "
        "literal with idioms and chat.",
        files=pinned.T5_SMALL,
        language_pairs=(("en", "de"), ("en", "fr"), ("en", "ro")),
        memory=120_000_000,
        load=deferred("seqstudio.tasks.translate.t5:T5", "t5-small", pinned.T5_SMALL),
    ),
)

BEST_TRANSLATORS = {("de", "en"): "flan-t5-base"}
"""Where several ready models serve a pair: the winner in benchmarks/translate_defaults.py."""
