"""The general captioner, SmolVLM."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.captions import Album
from seqstudio.data.images import read_photo
from seqstudio.layers.engine import import_tensorflow
from seqstudio.models.loader import load
from seqstudio.models.pinned import SMOLVLM
from seqstudio.models.spec import Evaluation, ModelSpec
from seqstudio.tasks.caption.describer import Describer
from seqstudio.tasks.caption.results import Description, Writing
from seqstudio.tasks.caption.scoring import score
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.styles import STYLES

if TYPE_CHECKING:
    from seqstudio.models.smolvlm import SmolVlm


def _build(weights: Path, tokenizer: Path) -> "SmolVlm":
    import_tensorflow(Monitor())
    from seqstudio.models.smolvlm import SmolVlm

    return SmolVlm(weights, tokenizer)


NETWORK = ModelSpec(
    name="SmolVLM",
    files=SMOLVLM,
    memory=900_000_000,
    load=lambda _: _build(SMOLVLM[0].path, SMOLVLM[1].path),
)


def load_ready(monitor: Monitor) -> "GeneralCaptioner":
    return GeneralCaptioner()


class GeneralCaptioner(Describer):
    def load(self, monitor: Monitor) -> "SmolVlm":
        return load(NETWORK, monitor)

    def describe(self, photo: Path, request: CaptionRequest, monitor: Monitor) -> Description:
        network, style, text = self.load(monitor), STYLES[request.style], ""
        from seqstudio.models.smolvlm import SIDE, to_pixels

        seen = network.look(to_pixels(read_photo(photo, SIDE)), monitor)
        for text in islice(network.answers(seen, style.question, monitor), style.most_tokens):
            if style.is_enough(text):
                break
            monitor.report(Partial(Writing(photo, text)))
        return Description(caption=style.finish(text))

    def evaluate(self, data: Album, monitor: Monitor) -> Evaluation:
        self.load(monitor)
        photos, captions, request = [], [], CaptionRequest()
        for photo in monitor.track(data.photos, "Captioning"):
            result = self.caption(photo.path, request, monitor.quiet())
            if result.error:
                monitor.notice(f"A photo was left out. {result.error}")
            else:
                photos.append(photo)
                captions.append(result.caption)
        if not photos:
            raise UserError("None of the photos could be read. Replace the damaged files.")
        return Evaluation(score(photos, captions, monitor))
