"""The caption task: its declaration, its ready models, and how its data is split."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.core.settings import ReadOptions, base_name
from seqstudio.data import kinds
from seqstudio.data.captions import CaptionDataset, CaptionedPhoto, read_captions, role_of
from seqstudio.data.dataset import ExampleIds, Split
from seqstudio.models import pinned, store
from seqstudio.models.checkpoint import Checkpoint
from seqstudio.models.smolvlm_config import MODEL_TYPES
from seqstudio.models.spec import ModelSpec, deferred
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, Option, PageFiles, Verdict
from seqstudio.tasks.caption import general
from seqstudio.tasks.caption.settings import CaptionSettings
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, Preset, RequiredFiles

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.models.vgg16 import Vgg16
    from seqstudio.tasks.caption.captioner import Captioner

LEAST_PHOTOS = 5
SEEN_FILE = "photos.json"
"""Where released models keep the ids of the photos that they have seen, in hex."""

_MOST_HELD_OUT_PHOTOS = 1000
_CHECKS_VERSION = 2  # Raise it when checking changes, so that stored captions are made again.
_SHAPE = ("decoder", "width", "embedding")
_LEAST_CIDER, _CLEAR_CIDER_RATIO = 0.1, 1.5

SMOLVLM = general.SMOLVLM
VGG16: ModelSpec[Vgg16] = ModelSpec(
    name="vgg16",
    title="VGG16",
    about="It looks at photos for the VGG captioners, the shipped one and your own.",
    files=(pinned.VGG16,),
    memory=180_000_000,
    load=deferred("seqstudio.models.vgg16:Vgg16", pinned.VGG16),
)


class CaptionTask(NetworkTask["Captioner", CaptionSettings, CaptionDataset]):
    """Describing photos. A model's capabilities are the options that it takes: style and beam."""

    name = "caption"
    title = "Caption"
    icon = "image-outline"
    purpose = "Describe a photo in a sentence."
    summary = "describe photos"
    page = "seqstudio.ui.panels.caption.page:CaptionPage"
    command = "seqstudio.cli.commands.caption"
    use_files = PageFiles(opens=(kinds.PHOTOS, kinds.PHOTO_FOLDER), keeps=(kinds.UNKNOWN,))
    train_files = PageFiles(
        opens=(kinds.CAPTIONS,),
        keeps=(
            kinds.LABELLED,
            kinds.PHOTO_FOLDER,
            kinds.PROSE,
            kinds.PAIRS,
            kinds.NUMBERS,
            kinds.UNKNOWN,
        ),
    )
    drop_prompt = DropPrompt(
        "Drop a folder of photos with their captions",
        "A table of file names and captions, COCO JSON, or a .txt file beside each photo. "
        "A few hundred photos are enough.",
        takes_folders=True,
    )
    models = (SMOLVLM, general.SMOLVLM_500M, VGG16)
    checkpoint_types = MODEL_TYPES
    example_noun = "photo"
    report = Option("--gallery", "FILE", "write the best and worst captions as HTML")
    starter = "vgg16-flickr8k"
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

    def read(self, paths: Sequence[Path], options: ReadOptions, monitor: Monitor) -> CaptionDataset:
        trained = [name for name, card in store.cards_for(self.name).items() if card.training]
        bases = {"start_from": [*trained, "none"]}
        return replace(read_captions(paths, options.encoding, monitor), choices=bases)

    def resolve_settings(
        self, data: CaptionDataset, settings: CaptionSettings, monitor: Monitor
    ) -> CaptionSettings:
        """With `start_from` as a name or "none", and the network shaped like that model's."""
        from seqstudio.training.warm_start import base_settings, fine_tuning_rate

        from_scratch = settings.model_copy(update={"start_from": "none"})
        if settings.start_from.casefold() == "none":
            return from_scratch
        base = store.find(settings.start_from or self.starter).name
        changes = base_settings(base, self.name, _SHAPE)
        resolved = settings.model_copy(update=changes | fine_tuning_rate(settings))
        fits = all(changes[key] == getattr(settings, key) for key in _SHAPE)
        if not settings.start_from and not fits:
            monitor.notice(f"It starts from scratch, as its network differs from “{base}”.")
            return from_scratch
        if not settings.start_from and self._seen(data, resolved, monitor).mean() > 0.5:
            monitor.notice(f"It starts from scratch, as “{base}” has seen these photos.")
            return from_scratch
        shape = "" if fits else " It takes that model’s decoder, width and embedding size."
        monitor.notice(f"It starts from “{base}”, and learns any new words.{shape}")
        return resolved

    def required_files(self, data: CaptionDataset, settings: CaptionSettings) -> RequiredFiles:
        return RequiredFiles(VGG16.files, "The VGG16 network")

    def with_paths(self, earlier: Sequence[Path], new: Sequence[Path]) -> list[Path]:
        roles = {path: role_of(path) for path in (*earlier, *new)}
        replaced = {roles[path] for path in new}
        kept = [path for path in earlier if roles[path] not in replaced]
        return sorted([*kept, *new], key=lambda path: not path.is_dir())

    def split(
        self, data: CaptionDataset, settings: CaptionSettings, monitor: Monitor
    ) -> Split[CaptionDataset]:
        """The three parts. Photos that the starting model has seen are never held out."""
        base, is_seen = base_name(vars(settings)), self._seen(data, settings, monitor)
        seen, new = self.select(data, is_seen).photos, self.select(data, ~is_seen).photos
        parts = {photo.part for photo in new}
        lost = {photo.part for photo in data.photos} - parts - {"train"}
        if base and (lost or len(new) < LEAST_PHOTOS <= len(data.photos)):
            raise UserError(
                f"“{base}” has seen so many of these photos that none are left for a "
                "fair test. Add new photos, or start from “none”."
            )
        if any(photo.part for photo in data.photos):
            if settings.folds:
                raise UserError(
                    "The split lists fix the validation photos. Leave them out for folds."
                )
            return _split_by_lists([*new, *(replace(photo, part="train") for photo in seen)])
        train, validation, test = _split_at_random(new, settings, monitor)
        return Split(
            CaptionDataset([*train, *seen]), CaptionDataset(validation), CaptionDataset(test)
        )

    def fit_preprocessor(
        self, split: Split[CaptionDataset], settings: CaptionSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

        captions = [f" {text}" for photo in split.train.photos for text in photo.captions]
        if base := base_name(vars(settings)):
            earlier = Vocabulary.from_json(store.find(base).assets()[TOKENIZER_FILE])
            vocabulary = earlier.extended(captions, settings.vocabulary_size, monitor)
        else:
            vocabulary = Vocabulary.fit(captions, "subword", settings.vocabulary_size, monitor)
        return {TOKENIZER_FILE: vocabulary.to_json()}

    def build_model(self, settings: CaptionSettings, assets: Assets) -> KerasModel[CaptionDataset]:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.caption.network import KerasCaptioner

        return KerasCaptioner(VGG16, settings, Vocabulary.from_json(assets[TOKENIZER_FILE]))

    def load_model(self, model: StoredModel, monitor: Monitor) -> Captioner:
        if general.is_imported(model):
            return general.imported_spec(model).load(monitor)
        from seqstudio.models.onnx import open_graphs
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.caption.novelty import NOVELTY_FILE, NoveltyDetector
        from seqstudio.tasks.caption.vgg import VggCaptioner

        assets = model.assets()
        vocabulary = Vocabulary.from_json(assets[TOKENIZER_FILE])
        # Version 0.1 stored none.
        stored = assets.get(NOVELTY_FILE)
        detector = NoveltyDetector.from_json(stored) if stored else None
        max_length = self.settings_of(model).max_length
        graphs = open_graphs(model, self.network_of, monitor, threads=1)
        return VggCaptioner(VGG16, graphs, vocabulary, max_length, detector)

    def stored_spec(self, model: StoredModel, spec: ModelSpec[Captioner]) -> ModelSpec[Captioner]:
        if general.is_imported(model):
            return general.stored_spec(model, spec)
        revision = f"{spec.revision} {_CHECKS_VERSION}"
        return replace(spec, files=VGG16.files, capabilities=frozenset({"beam"}), revision=revision)

    def checkpoint_spec(self, checkpoint: Checkpoint) -> ModelSpec[Captioner]:
        return general.checkpoint_spec(checkpoint)

    def import_model(
        self,
        path: Path,
        choose_name: Callable[[str], str],
        options: Mapping[str, Any],
        monitor: Monitor,
    ) -> str | None:
        return general.import_checkpoint(path, choose_name, monitor)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return [*super().tunable(settings), "label_smoothing"]

    def example_ids(self, data: CaptionDataset, monitor: Monitor) -> ExampleIds:
        import numpy as np

        ids = [_photo_ids(photo) for photo in monitor.quiet().track(data.photos, "Comparing")]
        flat = np.array([each for own in ids for each in own], np.uint64)
        return ExampleIds(flat, np.array(list(map(len, ids)), int))

    def select(self, data: CaptionDataset, kept: np.ndarray) -> CaptionDataset:
        return replace(data, photos=list(compress(data.photos, kept)))

    def ids_in_assets(self, model: StoredModel) -> np.ndarray | None:
        import numpy as np

        ids = [int(each, 16) for each in json.loads(model.assets().get(SEEN_FILE, "[]"))]
        return np.array(ids, np.uint64) if ids else None

    def exported_assets(self, model: StoredModel) -> Mapping[str, bytes]:
        return {SEEN_FILE: b"[]"} if SEEN_FILE in model.assets() else {}

    def data_in(self, model: StoredModel) -> list[str]:
        from seqstudio.tasks.caption.novelty import NOVELTY_FILE
        from seqstudio.training.sharing import text_model_data

        summary = "A summary of the kinds of thing that its photos show, but no photo"
        return [*text_model_data(model), *([summary] if NOVELTY_FILE in model.assets() else [])]

    def describe_scores(self, scores: Mapping[str, Any]) -> str:
        if scores.get("photos") in range(1, LEAST_PHOTOS):
            return f"too few photos for a score, which takes at least {LEAST_PHOTOS}"
        return super().describe_scores(scores)

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        if not scores.keys() >= {"cider", "photos"}:
            return None
        if scores["photos"] < LEAST_PHOTOS:
            reason = f"It takes at least {LEAST_PHOTOS} test photos."
            return Verdict(None, "Too little test data to tell", reason)
        own, shuffled = scores["cider"], scores.get("shuffled_cider")
        reason = f"Its captions’ likeness to the test captions is {own:.2f} (CIDEr)"
        reason += "." if shuffled is None else f", and {shuffled:.2f} when put on the wrong photos."
        if own < _LEAST_CIDER or own < _CLEAR_CIDER_RATIO * (shuffled or 0):
            return Verdict(False, "No better than chance", reason)
        if shuffled is None:
            return Verdict(None, "Not compared with chance", f"{reason} Run it again to compare.")
        return Verdict(True, "Better than chance", reason)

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

    def _seen(
        self, data: CaptionDataset, settings: CaptionSettings, monitor: Monitor
    ) -> np.ndarray:
        """For each photo, whether the starting model has seen it."""
        from seqstudio.training.leakage import seen_by_base

        return self.example_ids(data, monitor).among(seen_by_base(settings, monitor))


def _photo_ids(photo: CaptionedPhoto) -> list[int]:
    """Two hashes: one knows a photo under any name or caption, and one after it was resized."""
    keys = [f"{photo.path.stem}\t{min(photo.captions)}".casefold().encode(errors="replace")]
    with suppress(OSError), photo.path.open("rb") as file:  # Encoding it will say what is wrong.
        size = photo.path.stat().st_size
        file.seek(size // 2)  # Reading all of every photo would hold up each change of settings.
        keys.append(f"{size} ".encode() + file.read(4096))
    # As short as those in `SEEN_FILE`.
    return [int(hashlib.sha256(key).hexdigest()[:11], 16) for key in keys]


def _split_at_random(
    photos: Sequence[CaptionedPhoto], settings: CaptionSettings, monitor: Monitor
) -> tuple[list[CaptionedPhoto], ...]:
    """Three random parts, with all copies of a photo in the same one."""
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
    return split_groups(photos, groups, settings, _MOST_HELD_OUT_PHOTOS)


def _split_by_lists(photos: Sequence[CaptionedPhoto]) -> Split[CaptionDataset]:
    names = ("train", "validation", "test")
    parts = [CaptionDataset([photo for photo in photos if photo.part == name]) for name in names]
    if absent := [name for name, part in zip(names, parts, strict=True) if not part.photos]:
        raise UserError(
            f"The split lists name no {' or '.join(absent)} photos. Give all three lists, "
            "or none to split at random."
        )
    return Split(*parts)


TASK = CaptionTask()
