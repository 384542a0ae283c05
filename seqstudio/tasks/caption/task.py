"""The caption task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.core.settings import ReadOptions
from seqstudio.data.caption_files import role_of
from seqstudio.data.captions import Album, CaptionedPhoto, read_album
from seqstudio.data.dataset import Split
from seqstudio.data.kinds import (
    CAPTIONS,
    LABELLED,
    NUMBERS,
    PAIRS,
    PHOTO_FOLDER,
    PHOTOS,
    PROSE,
    UNKNOWN,
)
from seqstudio.models import store
from seqstudio.models.pinned import VGG16
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, Option, PageFiles
from seqstudio.tasks.caption import heritage
from seqstudio.tasks.caption.ready import MODELS
from seqstudio.tasks.caption.settings import CaptionSettings
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, Preset, RequiredFiles

LEAST_PHOTOS = 5
MOST_HELD_OUT_PHOTOS = 1000


class CaptionTask(NetworkTask[Any, CaptionSettings, Album]):
    name = "caption"
    title = "Caption"
    icon = "image-outline"
    purpose = "Describe a photo in a sentence."
    summary = "describe photos"
    page = "seqstudio.ui.panels.caption.page:CaptionPage"
    command = "seqstudio.cli.commands.caption"
    use_files = PageFiles(opens=(PHOTOS, PHOTO_FOLDER), keeps=(UNKNOWN,))
    train_files = PageFiles(
        opens=(CAPTIONS,), keeps=(LABELLED, PHOTO_FOLDER, PROSE, PAIRS, NUMBERS, UNKNOWN)
    )
    drop_prompt = DropPrompt(
        "Drop a folder of photos with their captions",
        "A table of file names and captions, COCO JSON, or a .txt file beside each photo. "
        "A few hundred photos are enough.",
        takes_folders=True,
    )
    models = MODELS
    report = Option("--gallery", "FILE", "write the best and worst captions as HTML")
    starter = heritage.SHIPPED
    settings_type = CaptionSettings
    main_settings = ("start_from", "decoder")
    metrics = (Metric("bleu4", "BLEU-4"), Metric("cider", "CIDEr", 2))
    presets = MappingProxyType(
        {
            "quick": Preset("Suits a few hundred photos.", {"minutes": 2}),
            "balanced": Preset("Suits a few thousand photos."),
            "thorough": Preset("For plenty of data, or to start from scratch.", {"minutes": 30}),
        }
    )

    def read(self, paths: Sequence[Path], reading: ReadOptions, monitor: Monitor) -> Album:
        bases = {"start_from": [*store.cards_for(self.name), "none"]}
        return replace(read_album(paths, reading.encoding, monitor), choices=bases)

    def resolve_settings(
        self, data: Album, settings: CaptionSettings, monitor: Monitor
    ) -> CaptionSettings:
        return heritage.settled(data.photos, settings, monitor)

    def required_files(self, data: Album, settings: CaptionSettings) -> RequiredFiles:
        return RequiredFiles([VGG16], "The VGG16 network")

    def with_paths(self, earlier: Sequence[Path], new: Sequence[Path]) -> list[Path]:
        roles = {path: role_of(path) for path in (*earlier, *new)}
        replaced = {roles[path] for path in new}
        kept = [path for path in earlier if roles[path] not in replaced]
        return sorted([*kept, *new], key=lambda path: not path.is_dir())

    def split(self, data: Album, settings: CaptionSettings, monitor: Monitor) -> Split[Album]:
        """Photos that the starting model has seen are never held out."""
        base = heritage.base_of(settings)
        new = heritage.unseen_by(base, data.photos)
        parts = {photo.part for photo in new}
        lost = {photo.part for photo in data.photos} - parts - {"train"}
        if base and (lost or len(new) < LEAST_PHOTOS <= len(data.photos)):
            raise UserError(
                f"“{base.name}” has seen so many of these photos that none are left for a "
                "fair test. Add new photos, or start from “none”."
            )
        known = set(new)
        seen = [photo for photo in data.photos if photo not in known]
        if any(photo.part for photo in data.photos):
            if settings.folds:
                raise UserError(
                    "The split lists fix the validation photos. Leave them out for folds."
                )
            return _by_lists([*new, *(replace(photo, part="train") for photo in seen)])
        train, validation, test = _at_random(new, settings, monitor)
        return Split(Album(train + seen), Album(validation), Album(test))

    def fit_preprocessor(
        self, split: Split[Album], settings: CaptionSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

        captions = [f" {text}" for photo in split.train.photos for text in photo.captions]
        if base := heritage.base_of(settings):
            earlier = Vocabulary.from_json(base.assets()[TOKENIZER_FILE])
            vocabulary = earlier.extended(captions, settings.vocabulary_size, monitor)
        else:
            vocabulary = Vocabulary.fit(captions, "subword", settings.vocabulary_size, monitor)
        seen = heritage.seen_after(base, [*split.train.photos, *split.validation.photos])
        return {TOKENIZER_FILE: vocabulary.to_json(), heritage.SEEN_FILE: seen}

    def build_model(self, settings: CaptionSettings, parts: Assets) -> KerasModel[Album]:
        from seqstudio.tasks.caption.model import Captioner

        return Captioner(settings, parts)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return [*super().tunable(settings), "label_smoothing"]

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        return self.load_keras(model)

    def stored_spec(self, model: StoredModel, spec: ModelSpec[Any]) -> ModelSpec[Any]:
        return replace(spec, files=[VGG16])

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.caption.sample import write_sample

        return write_sample(folder)

    def memory_estimate(self, settings: CaptionSettings) -> tuple[int, int]:
        width, embedding = settings.width, settings.embedding
        weights = 5 * width * (width + embedding) + embedding * (
            10 * embedding + settings.vocabulary_size + 5000
        )
        per_token = 24 * (width + embedding) + 4 * settings.vocabulary_size
        return weights, settings.batch_size * (settings.max_length * per_token + 200_000)


def _at_random(
    photos: Sequence[CaptionedPhoto], settings: CaptionSettings, monitor: Monitor
) -> tuple[list[CaptionedPhoto], ...]:
    """Copies of a photo stay on one side."""
    from seqstudio.data.splits import related_groups, split_groups

    sizes = [photo.path.stat().st_size for photo in photos]
    shared = {size for size, times in Counter(sizes).items() if times > 1}
    groups = related_groups(
        [content_hash(photo.path)] if size in shared else []
        for photo, size in zip(monitor.track(photos, "Splitting"), sizes, strict=True)
    )
    if len(groups) < LEAST_PHOTOS:
        raise UserError(
            f"That is too few photos: {len(groups)} different ones with a caption. Training "
            f"needs at least {LEAST_PHOTOS}, and good captions need hundreds."
        )
    return split_groups(photos, groups, settings, MOST_HELD_OUT_PHOTOS)


def _by_lists(photos: Sequence[CaptionedPhoto]) -> Split[Album]:
    names = ("train", "validation", "test")
    parts = [Album([photo for photo in photos if photo.part == name]) for name in names]
    if absent := [name for name, part in zip(names, parts, strict=True) if not part.photos]:
        raise UserError(
            f"The split lists name no {' or '.join(absent)} photos. Give all three lists, "
            "or none to split at random."
        )
    return Split(*parts)


TASK = CaptionTask()
