import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.paths import resource
from seqstudio.data.languages import (
    detect_language,
    is_right_to_left,
    is_unspaced,
    language_code,
    language_name,
    language_tag,
    other_language,
)

LINES = resource("translation-test.txt").read_text("utf-8").splitlines()
ROWS = [dict(zip(LINES[0].split()[1:], line.split("\t")[1:], strict=True)) for line in LINES[1:]]
# Model-written.
SENTENCES = {
    "de": "Der Hund schläft!",
    "en": "WHERE IS THE STATION?",
    "fr": "Où est la gare, s’il vous plaît ?",
    "nl": "Ik heb vandaag geen tijd.",
    "nb": "Jeg vet ikke hva han heter, men han bor sammen med oss nå.",
    "uk": "Я не знаю, де він зараз живе.",
    "ar": "أين تقع محطة القطار في هذه المدينة؟",
    "he": "איפה נמצאת תחנת הרכבת?",
    "ja": "駅はどこですか。",
    "zh": "这是我们的书。",
    "zh_hant": "這是我們的書。",
}


@pytest.mark.parametrize("typed", ["zh-TW", "zh_Hant", "ZH-hk", "Traditional Chinese", "zt"])
def test_traditional_chinese_is_a_language_of_its_own(typed):
    code = language_code(typed)
    assert (code, language_tag(code)) == ("zh_hant", "zh-Hant")
    assert language_code(language_name(code)) == code
    assert is_unspaced(code)
    assert language_code("zh-Hans-TW") == language_code("Chinese") == "zh"


def test_right_to_left():
    found = [code for code in ("ar", "de", "fa", "he-IL", "zh", "ur", "") if is_right_to_left(code)]
    assert found == ["ar", "fa", "he-IL", "ur"]


@pytest.mark.parametrize(("code", "text"), SENTENCES.items())
def test_a_sentence_is_enough(code, text):
    assert detect_language(text, likely=["it"]) == (code, True)
    assert other_language(text, "it") == code
    assert not other_language(text, code)


@pytest.mark.parametrize("text", ["Hallo", "Danke!", "OK", "Angela Merkel"])
def test_a_word_or_a_name_is_a_guess_that_leans_on_what_is_likely(text):
    assert detect_language(text, likely=["de"], among=["de", "fr", "fi"]) == ("de", False)


def test_a_text_without_words_has_no_language():
    assert detect_language("12:30 😀 https://example.org/the/station") == ("", False)


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("Wojciech Szczęsny", "de"),
        ("Ich lese The Lord of the Rings.", "de"),
        ("Er sagte nur: „I will never give up, whatever the others may think of it“.", "de"),
        (
            "Hier ist seine Antwort von gestern.\nI am sorry, but I cannot come to the meeting.",
            "de",
        ),
        ("Siehe https://example.org/where-is-the-station and.the.others@example.org", "de"),
        ("Ne znam gdje on sada živi, ali ću ga sutra pitati.", "sr"),
        ("Saya tidak tahu di mana dia tinggal sekarang.", "ms"),
        ("Where is the station?", "a language of my own"),
    ],
)
def test_no_false_alarm(text, chosen):
    assert not other_language(text, chosen)
    assert not (detect_language(text).sure and text.startswith(("Woj", "Ich", "Er ")))


def test_a_long_text_is_judged_by_all_of_it():
    german = " ".join(row["de"] for row in ROWS) * 1000
    text = "This preface is in English, and it goes on for a while. " * 100 + german
    assert detect_language(text) == ("de", True)
    assert (other_language(text, "de"), other_language(text, "en")) == ("", "de")


def test_the_models_test_sentences_raise_no_alarm():
    assert not any(other_language(text, code) for row in ROWS for code, text in row.items())


@given(st.text() | st.lists(st.sampled_from([*SENTENCES.values(), '"', "Tom", "\n"])).map(" ".join))
def test_an_alarm_names_the_language_that_is_detected(text):
    detected, other = detect_language(text), other_language(text, "de")
    assert not other or detected.code == other
    assert other != "de"
