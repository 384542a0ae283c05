"""An evaluation's best and worst captions, as one HTML page that holds its photos."""

import base64
import io
from collections.abc import Sequence
from html import escape

from seqstudio.core.jobs import Monitor
from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.results import Judged, Ranking

_SHOWN, _SIDE = 8, 180


def extremes(ranking: Ranking, most: int) -> dict[str, Sequence[Judged]]:
    count = min(most, max(1, len(ranking.photos) // 2))
    return {"Best": ranking.photos[:count], "Worst": ranking.photos[count:][::-1][:count]}


def gallery(title: str, summary: str, ranking: Ranking, monitor: Monitor) -> str:
    page = [
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        '<body style="font-family: sans-serif">',
        f"<h2>{escape(title)}</h2><p>{escape(summary)}</p>",
    ]
    for heading, photos in extremes(ranking, _SHOWN).items():
        rows = "".join(map(_row, monitor.track(photos, "Making the gallery")))
        page.append(f'<h3>{heading}</h3><table cellpadding="6">{rows}</table>')
    return "\n".join([*page, "</body></html>\n"])


def _row(judged: Judged) -> str:
    photo, file = read_photo(judged.photo, _SIDE), io.BytesIO()
    photo.thumbnail((_SIDE, _SIDE))
    photo.save(file, "JPEG", quality=85)
    name = escape(judged.photo.name)
    references = "".join(f"<li>{escape(text)}</li>" for text in judged.references[:5])
    return (
        f'<tr><td><img alt="{name}" src="data:image/jpeg;base64,'
        f'{base64.b64encode(file.getvalue()).decode()}"></td>'
        f"<td><b>{escape(judged.caption)}</b><br>{name} · CIDEr {judged.cider:.2f}. "
        f"The captions given for it:<ul>{references}</ul></td></tr>"
    )
