import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.training_settings import TrainingSettings


def test_typed_text_becomes_typed_values():
    settings = TrainingSettings.parse({"minutes": "1.5", "early_stopping": "false"})
    assert (settings.minutes, settings.early_stopping) == (1.5, False)


def test_the_safe_options_are_the_defaults():
    assert TrainingSettings().early_stopping
    assert TrainingSettings().restore_best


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
        TrainingSettings.parse(values)
