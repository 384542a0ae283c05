"""The offer of a model that a route needs, or of a better one."""

from seqstudio.data.languages import direction
from seqstudio.tasks.translate.routes import Leg, Route
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer


class RouteOffer(DownloadOffer):
    """A better model is offered until it has been declined once."""

    def __init__(self) -> None:
        super().__init__()
        self._better: list[Leg] = []
        self.declined.connect(self._remember_refusal)

    def offer_for(self, route: Route, has_text: bool) -> None:
        needed = [leg for leg in route.legs if not leg.on_disk]
        better = [leg for leg in route.better if not recall(_declined(leg), False)]
        self._better = better if has_text and not needed else []
        if not (legs := needed or self._better):
            self.withdraw()
            return
        names = " and ".join(leg.model for leg in legs)
        reason = (
            f"{direction(route.source, route.target)} needs {names}."
            if needed
            else f"{names} is better on news and other long sentences, though slower."
        )
        self.offer(reason, *(each for leg in legs for each in leg.downloads))

    def _remember_refusal(self) -> None:
        for leg in self._better:
            remember(_declined(leg), True)


def _declined(leg: Leg) -> str:
    return f"translate/declined/{leg.model}"
