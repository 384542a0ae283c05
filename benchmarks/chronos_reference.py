"""Our Chronos-2 beside the reference library's, which needs the `peers` group.

python benchmarks/chronos_reference.py

Prints the largest difference over all 21 quantiles, as a share of the series' deviation, and
then the figures that tests/models/test_chronos.py holds.
"""

import numpy as np
from chronos import Chronos2Pipeline
from harness import print_header, print_row

from seqstudio.core.jobs import Monitor
from seqstudio.models.chronos import CHRONOS_NETWORK
from seqstudio.models.loader import load


def example(length: int, horizon: int, gaps: bool, covariates: bool) -> np.ndarray:
    """A series and, if asked for, a covariate known ahead and one that is not."""
    steps = np.arange(length + horizon)
    promoted, weather = 1.0 * (steps % 7 == 3), np.cos(steps / 5)
    values = 100 + steps / 4 + 10 * np.sin(steps / 2) + 15 * promoted + steps * 37 % 11
    values[length:] = weather[length:] = np.nan
    if gaps:
        values[10:50] = values[length - 2] = weather[60:63] = np.nan
    return np.array([values, promoted, weather] if covariates else [values])


def main() -> None:
    ours = load(CHRONOS_NETWORK, Monitor())
    reference = Chronos2Pipeline.from_pretrained("amazon/chronos-2", use_kernels=False)
    print_header("Values", "Horizon", "Gaps", "Covariates", "Largest difference")
    held = []
    for case in (
        (5, 3, False, False),
        (100, 20, False, False),
        (100, 20, True, False),
        (100, 20, True, True),
        (2000, 200, True, True),
        (8192, 1024, True, False),
    ):
        past, future = np.split(example(*case), [case[0]], axis=1)
        asked = {"target": past[0]}
        if len(past) > 1:
            asked["past_covariates"] = {"promoted": past[1], "weather": past[2]}
            asked["future_covariates"] = {"promoted": future[1]}
        theirs = reference.predict([asked], prediction_length=case[1])[0][0].numpy()
        own = ours.quantiles(past[None], future[None])[0, 0]
        print_row([*case, f"{np.abs(own - theirs).max() / np.nanstd(past[0]):.1e}"])
        held += [(case[2:], theirs[::10, ::19].astype(float).round(3).tolist())] * (case[0] == 100)
    print(*held, sep="\n")


if __name__ == "__main__":
    main()
