"""What every captioner does with a list of photos."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.images import page_count
from seqstudio.models.spec import Model
from seqstudio.tasks.caption.results import Captioned, Description
from seqstudio.tasks.caption.settings import CaptionRequest


class Describer(Model[Any, Any]):
    @abstractmethod
    def load(self, monitor: Monitor) -> object:
        """Download and load the pretrained network, if that is still to do."""

    @abstractmethod
    def describe(self, photo: Path, request: CaptionRequest, monitor: Monitor) -> Description: ...

    def predict(self, request: CaptionRequest, monitor: Monitor) -> list[Captioned]:
        """Caption every photo that can be read, reporting each result as it comes."""
        self.load(monitor)
        results = []
        for photo in monitor.track(request.photos, "Captioning"):
            results.append(self.caption(photo, request, monitor))
            monitor.report(Partial(results[-1]))
        return results

    def caption(self, photo: Path, request: CaptionRequest, monitor: Monitor) -> Captioned:
        try:
            description = self.describe(photo, request, monitor)
        except UserError as error:
            return Captioned(photo, Description(), str(error))
        if (pages := page_count(photo)) > 1:
            note = f"It has {pages} pages. The first was captioned."
            description = description.model_copy(update={"note": note})
        return Captioned(photo, description)
