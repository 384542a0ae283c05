import numpy as np
import pytest

from seqstudio.core.jobs import Monitor
from seqstudio.models.chronos import CHRONOS_NETWORK
from seqstudio.models.loader import load

STEPS = np.arange(120)
PROMOTED = 1.0 * (STEPS % 7 == 3)


def example(gaps, covariates):
    weather = np.cos(STEPS / 5)
    values = 100 + STEPS / 4 + 10 * np.sin(STEPS / 2) + 15 * PROMOTED + STEPS * 37 % 11
    values[100:] = weather[100:] = np.nan
    if gaps:
        values[10:50] = values[98] = weather[60:63] = np.nan
    return np.split(np.array([[values, PROMOTED, weather] if covariates else [values]]), [100], 2)


# What chronos-forecasting gives for the 1%, 50% and 99% quantiles at the first and last step.
@pytest.mark.parametrize(
    ("gaps", "covariates", "reference"),
    [
        (False, False, [[118.638, 127.511], [125.464, 137.475], [133.707, 145.942]]),
        (True, False, [[104.589, 97.235], [123.636, 129.911], [142.864, 163.986]]),
        (True, True, [[107.378, 109.166], [121.869, 135.067], [132.254, 150.918]]),
    ],
)
def test_quantiles_match_the_reference_however_they_are_padded(gaps, covariates, reference):
    past, future = example(gaps, covariates)
    padded = np.pad(past, ((0, 0), (0, 0), (37, 0)), constant_values=np.nan)
    for history in (past, padded):
        quantiles = load(CHRONOS_NETWORK, Monitor()).quantiles(history, future)[0, 0]
        assert quantiles[::10, ::19] == pytest.approx(np.array(reference), abs=0.005)


def test_a_forecast_does_not_depend_on_the_rest_of_its_batch():
    network = load(CHRONOS_NETWORK, Monitor())
    pasts, futures = zip(example(False, True), example(True, True), strict=True)
    together = network.quantiles(np.concatenate(pasts), np.concatenate(futures))
    assert together[1:] == pytest.approx(network.quantiles(pasts[1], futures[1]), rel=1e-6)
