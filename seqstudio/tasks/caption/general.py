"""The general captioner, SmolVLM."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.task import Scores
from seqstudio.library.networks import SMOLVLM
from seqstudio.library.resident import Resident
from seqstudio.nn.engine import start_engine
from seqstudio.readers.captions import Album
from seqstudio.readers.images import read_photo
from seqstudio.tasks.caption.describer import Describer
from seqstudio.tasks.caption.results import Description, Writing
from seqstudio.tasks.caption.scoring import score
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.styles import STYLES

if TYPE_CHECKING:
    from seqstudio.nn.smolvlm import SmolVlm


def _build(weights: Path, tokenizer: Path) -> "SmolVlm":
    start_engine(Monitor())
    from seqstudio.nn.smolvlm import SmolVlm

    return SmolVlm(weights, tokenizer)


NETWORK = Resident(_build, *SMOLVLM)


class GeneralCaptioner(Describer):
    def load(self, monitor: Monitor) -> "SmolVlm":
        return NETWORK.get(monitor)

    def describe(self, photo: Path, request: CaptionRequest, monitor: Monitor) -> Description:
        network, style, text = self.load(monitor), STYLES[request.style], ""
        from seqstudio.nn.smolvlm import SIDE, to_pixels

        seen = network.look(to_pixels(read_photo(photo, SIDE)), monitor)
        for text in islice(network.answers(seen, style.question, monitor), style.most_tokens):
            if style.is_enough(text):
                break
            monitor.report(Partial(Writing(photo, text)))
        return Description(caption=style.finish(text))

    def evaluate(self, data: Album, monitor: Monitor) -> Scores:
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
        return score(photos, captions, monitor)
