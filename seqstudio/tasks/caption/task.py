"""The caption task."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.core.settings import Reading
from seqstudio.core.task import Metric, Model, Parts, Preset, Split, Task
from seqstudio.readers.captions import Album, CaptionedPhoto, read_album, role_of
from seqstudio.tasks.caption.settings import CaptionSettings

LEAST_PHOTOS = 5
MOST_HELD_OUT_PHOTOS = 1000


class CaptionTask(Task[CaptionSettings, Album]):
    name = "caption"
    starter = "vgg16-flickr8k"
    settings_type = CaptionSettings
    metrics = (Metric("bleu4", "BLEU-4"),)
    presets = MappingProxyType(
        {
            "quick": Preset(
                "A first look at whether the data works.",
                {"minutes": 2, "width": 128, "embedding": 96, "vocabulary_size": 1500},
            ),
            "balanced": Preset("Suits a few thousand photos."),
            "thorough": Preset(
                "A larger network, for plenty of data.",
                {"minutes": 30, "width": 384, "embedding": 256, "learning_rate": 0.002},
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: Reading, monitor: Monitor) -> Album:
        return read_album(paths, reading.encoding, monitor)

    def with_paths(self, earlier: Sequence[Path], new: Sequence[Path]) -> list[Path]:
        roles = {path: role_of(path) for path in (*earlier, *new)}
        replaced = {roles[path] for path in new}
        kept = [path for path in earlier if roles[path] not in replaced]
        return sorted([*kept, *new], key=lambda path: not path.is_dir())

    def split(self, data: Album, settings: CaptionSettings, monitor: Monitor) -> Split[Album]:
        """Follow split lists if there are any. Otherwise copies of a photo stay on one side."""
        from seqstudio.training.splits import related_groups, split_groups

        if any(photo.part for photo in data.photos):
            return _by_lists(data.photos)
        sizes = [photo.path.stat().st_size for photo in data.photos]
        shared = {size for size, times in Counter(sizes).items() if times > 1}
        groups = related_groups(
            [content_hash(photo.path)] if size in shared else []
            for photo, size in zip(monitor.track(data.photos, "Splitting"), sizes, strict=True)
        )
        if len(groups) < LEAST_PHOTOS:
            raise UserError(
                f"That is too few photos: {len(groups)} different ones with a caption. Training "
                f"needs at least {LEAST_PHOTOS}, and good captions need thousands."
            )
        return Split(*map(Album, split_groups(data.photos, groups, settings, MOST_HELD_OUT_PHOTOS)))

    def fit(self, split: Split[Album], settings: CaptionSettings, monitor: Monitor) -> Parts:
        from seqstudio.nn.vocabulary import TOKENIZER_FILE, Vocabulary

        captions = [f" {text}" for photo in split.train.photos for text in photo.captions]
        vocabulary = Vocabulary.fit(captions, "subword", settings.vocabulary_size, monitor)
        return {TOKENIZER_FILE: vocabulary.to_json()}

    def assemble(self, settings: CaptionSettings, parts: Parts) -> Model[Album]:
        from seqstudio.tasks.caption.model import Captioner

        return Captioner(settings, parts)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.caption.sample import write_sample

        return write_sample(folder)

    def footprint(self, settings: CaptionSettings) -> tuple[int, int]:
        width, embedding = settings.width, settings.embedding
        weights = 5 * width * (width + embedding) + embedding * (
            10 * embedding + settings.vocabulary_size
        )
        per_token = 24 * (width + embedding) + 4 * settings.vocabulary_size
        return weights, settings.batch_size * (settings.max_length * per_token + 200_000)


def _by_lists(photos: Sequence[CaptionedPhoto]) -> Split[Album]:
    names = ("train", "validation", "test")
    parts = [Album([photo for photo in photos if photo.part == name]) for name in names]
    if absent := [name for name, part in zip(names, parts, strict=True) if not part.photos]:
        raise UserError(
            f"The split lists name no {' or '.join(absent)} photos. Give all three lists, "
            "or none to split at random."
        )
    return Split(*parts)
