"""A search's validation losses, grouped by the value of one setting."""

from seqstudio.training.studies import Study

Boxes = dict[str, list[float]]

_MOST_VALUES, _BANDS = 5, 3


def by_setting(study: Study, key: str) -> Boxes:
    """A box for each value or, where there are many, for each third of them."""
    pairs = sorted((t.values[key], t.loss) for t in study.trials if t.loss is not None)
    values = list(dict.fromkeys(value for value, _ in pairs))
    titles = {value: str(value) for value in values}
    if len(values) > _MOST_VALUES and not isinstance(values[0], str):
        for band in range(_BANDS):
            own = values[band * len(values) // _BANDS : (band + 1) * len(values) // _BANDS]
            titles |= dict.fromkeys(own, f"{own[0]:g} to {own[-1]:g}")
    boxes: Boxes = {}
    for value, loss in pairs:
        boxes.setdefault(titles[value], []).append(loss)
    return boxes
