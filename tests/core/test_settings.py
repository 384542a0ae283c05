import pytest

from seqstudio.core.errors import UserError
from seqstudio.training.settings import NetworkSettings


def test_typed_text_becomes_typed_values():
    settings = NetworkSettings.parse({"minutes": "1.5", "early_stopping": "false"})
    assert (settings.minutes, settings.early_stopping) == (1.5, False)


def test_the_safe_options_are_the_defaults():
    assert NetworkSettings().early_stopping
    assert NetworkSettings().restore_best


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dropuot": 1}, "Did you mean “dropout”"),
        ({"dropout": "2"}, "“dropout” cannot be '2'"),
        ({"learning_rate": "nan"}, "learning_rate"),
        ({"minutes": 0}, "never end"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(UserError, match=message):
        NetworkSettings.parse(values)
