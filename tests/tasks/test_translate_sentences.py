"""What must come through a sentence: values, addresses, glossary terms and all of its words."""

import re
from decimal import Decimal
from itertools import chain

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.data.documents.reader import open_document, text_document
from seqstudio.models.marian_engine import open_marian
from seqstudio.models.registry import open_model
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, Engine, Hypothesis
from seqstudio.tasks.translate.doubts.names import name_doubt
from seqstudio.tasks.translate.masking import Terms, unmask
from seqstudio.tasks.translate.sentences import translate_sentences
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator
from seqstudio.tasks.translate.values import find_values, lost_values, written


class Copier(Engine):
    """An engine that gives back its input, as `spoil` leaves it."""

    reads_numbers, max_tokens, placeholders = True, 30, TAUGHT_PLACEHOLDERS

    def __init__(self, spoil=lambda text: [text], source="en", target="de"):
        self.seen, self._spoil, self.source, self.target = [], spoil, source, target

    def unseen(self, text):
        return [c for c in dict.fromkeys(text) if c in "東京„“"]

    def count_tokens(self, sentence):
        return len(sentence.split())

    def decode(self, sentences, beam, monitor):
        self.seen += sentences
        return [list(map(Hypothesis, self._spoil(sentence))) for sentence in sentences]


def through(engine, sentence, glossary=None):
    [found] = translate_sentences(engine, [sentence], 0, Monitor(), glossary)
    return found.texts[0], found.problem


@pytest.fixture
def to_portuguese(mozilla_files):
    folder = mozilla_files["en-pt"]
    return open_marian(next(folder.glob("model.*")), [*folder.glob("*.spm")] * 2, ("en", "pt"))


@pytest.fixture
def starter():
    return open_model(TASK.starter, TASK, Monitor()).engine("de", "en")


@pytest.mark.parametrize(
    ("languages", "source", "right", "wrong"),
    [
        ("en de", "at 2:30 pm", "um 14.30 Uhr", "um 2.30 Uhr"),
        ("en de", "at 8 pm", "um 8 Uhr abends", "um 8 Uhr"),
        ("en fr", "at 8 a.m. sharp", "à 8 h du matin", "à 8 h du soir"),
        ("en es", "at 12:15 am", "a las 0:15", "a las 12:15"),
        ("en ja", "at 2:30 pm", "午後2時30分に", "2時30分に"),
        ("de en", "um 20 Uhr", "at 8 p.m.", "at 8 a.m."),
        ("de en", "2 am Tag", "2 a day", "3 a day"),
        ("en de", "$1,250.75", "1.250,75 US-Dollar", "$1,250,75"),
        ("en de", "£11", "11 Pfund", "11 Euro"),
        ("de en", "1,250 kg", "1.25 kg", "1,250 kg"),
        ("de en", "-12 Grad", "−12 degrees", "12 degrees"),
        ("de en", "+49 151 0000 000", "+49 1510000000", "49 151 0000 000"),
        ("de en", "am 03.02.2027", "on 3/2/2027", "on 02/03/2027"),
        ("de en", "Konto 0049", "account 0049", "account 49"),
        ("en de", "3.5 billion", "3,5 Milliarden", "3,5 Billionen"),
        ("en ja", "3.5 billion", "35億", "3.5億"),
        ("ja en", "1万2000円", "12,000 yen", "2,000 yen"),
        ("en fa", "25 mg", "۲۵ میلی‌گرم", "۲۶ میلی‌گرم"),
        ("en hi", "1,250,000", "12,50,000", "1,25,000"),
        ("en pt", "the 19th century", "o século XIX", "o século XX"),
        ("en de", "2 and 2", "2 und 2", "2 und"),
    ],
)
def test_a_value_is_recognised_however_it_is_written(languages, source, right, wrong):
    own, other = languages.split()
    values = find_values(source, own)
    assert not lost_values(values, right, other)
    assert lost_values(values, wrong, other)


LANGUAGES = st.sampled_from(["en", "de", "fr", "pt", "ru", "ja", "it", "pl", "tr"])


@given(st.decimals(-(10**8), 10**8, places=3), LANGUAGES, LANGUAGES)
def test_a_number_keeps_its_value_between_any_two_languages(number, source, target):
    [value] = find_values(f"x {format_decimal(number, locale=source)} y", source)
    [again] = find_values(written(value, (source, target)), target, strict=True)
    assert Decimal(number) in value.readings & again.readings


@given(st.text("0123456789.,:-+ $€apmh万/", max_size=14), LANGUAGES, LANGUAGES)
def test_values_that_a_model_loses_come_back_or_are_reported(text, source, target):
    engine = Copier(lambda text: [re.sub(r"\d", "", text)], source, target)
    sentence = f"Take {text} now."
    translation, problem = through(engine, sentence)
    assert problem or not lost_values(find_values(sentence, source), translation, target)


@pytest.mark.parametrize(
    ("text", "spoil", "expected"),
    [
        ("Pay $1,250.75 now.", lambda t: [t.replace(".7", ",7")], "Pay $1.250,75 now."),
        ("Pay 1,250 now.", lambda t: [re.sub("1.250", "125", t)], "Pay 1.250 now."),
        ("Come at 2:30 pm.", lambda t: [t.replace("2:30 pm", "12.30")], "Come at 14:30."),
        ("It is -12 today.", lambda t: [t.replace("-", "")], "It is -12 today."),
        ("Get Python 3.10 now.", lambda t: [t], "Get Python 3.10 now."),
        ("Ann Lee", lambda t: ["Ann Lee (in English)."], "Ann Lee"),
        ("Come here!", lambda t: ["Come here."], "Come here!"),
        ("Milk", lambda t: ["Milk, Milk, Milk, Milk."], "Milk"),
    ],
)
def test_what_a_model_changes_is_put_right(text, spoil, expected):
    assert through(Copier(spoil), text) == (expected, "")


LONG = "We walked to the old harbour in the morning, and then we ate some fish with our friends."


@pytest.mark.parametrize(
    ("text", "spoil"),
    [
        (LONG, lambda text: [text.split(", ")[0]]),
        (LONG, lambda text: [text[:20], text]),
        (", ".join([LONG[3:-1]] * 5).capitalize() + ".", lambda t: [" ".join(t.split()[:30])]),
        ("See a@b.org, c@d.org and e@f.org or g@h.org, not i@j.org.", lambda text: [text]),
    ],
)
def test_no_part_of_a_long_sentence_is_dropped(text, spoil):
    assert through(Copier(spoil), text)[0].lower() == text.lower()


def test_foreign_matter_is_hidden_and_comes_back_even_if_the_model_loses_it():
    address, script, *_ = TAUGHT_PLACEHOLDERS.names
    engine = Copier(lambda text: [f"{address} zeigt es {address}."])
    translation, problem = through(engine, "Then https://a.org/x shows „東京“.")
    assert engine.seen == [f'Then {address} shows "{script}".']
    assert translation == "https://a.org/x zeigt es. 東京"
    assert "“東京” lost its place" in problem


def test_one_rare_letter_does_not_hide_a_whole_clause_without_spaces():
    engine = Copier(source="zh", target="en")
    assert through(engine, "我们明天去東城。")[0] == "我们明天去東城。"
    assert engine.seen == [f"我们明天去{TAUGHT_PLACEHOLDERS.names[0]}城。"]


def test_a_placeholder_is_found_with_a_separator_or_in_other_digits():
    assert unmask("7.301 und ۷۴۱۲", {"7301": "-5", "7412": "8"}) == ("-5 und 8", [])


def test_terms_are_whole_words_and_names_keep_their_case():
    terms = Terms(
        {"order": "Auftrag", "purchase order": "Bestellung", "Apple": "Apple"}, ("en", "de")
    )
    found = terms.find("An apple on the border: Purchase order, orders and APPLE.")
    assert [(term.span.output, term.ending) for term in found] == [
        ("Bestellung", ""),
        ("Auftrag", "s"),
        ("APPLE", ""),
    ]
    assert terms.missing(found, "Bestellungen, Auftrags und Apfel") == found[2:]


def test_a_real_model_keeps_times_and_sums(to_portuguese):
    text = "The bill of $1,250.75 is due at 12:15 am."
    translation, problem = through(to_portuguese, text)
    assert "1.250,75" in translation
    assert "0:15" in translation
    assert not problem


def test_a_real_model_gets_a_heading_as_it_is(to_portuguese):
    assert through(to_portuguese, "Prices") == ("Preços", "")


def test_a_real_model_takes_a_term_with_its_gender_and_leaves_a_name(to_portuguese):
    glossary = {"Invoice": "Nota fiscal", "Green Valley": "Green Valley"}
    translation, problem = through(to_portuguese, "Send the invoice to Green Valley.", glossary)
    assert "a nota fiscal" in translation
    assert "Green Valley" in translation
    assert not problem


@pytest.mark.parametrize("value", ["-5", "-300", "+49 151 0000 000"])
def test_the_starter_keeps_signs(starter, value):
    assert through(starter, f"Die Nummer ist {value}.") == (f"The number is {value}.", "")


@pytest.mark.parametrize(
    "text", ["Ich habe KEINE Zeit.", "Du darfst das NICHT essen.", "Ich werde NIE kommen."]
)
def test_a_word_in_capitals_means_what_it_does_in_lower_case(starter, text):
    assert through(starter, text) == through(
        starter, re.sub("[A-Z]{3,}", lambda m: m[0].lower(), text)
    )


def test_the_starter_takes_a_term_that_it_has_never_seen(starter):
    translation, _ = through(starter, "Die Kaution ist zu hoch.", {"Kaution": "deposit"})
    assert translation.lower().endswith("deposit is too high.")


def test_an_ampersand_that_the_model_lacks_is_read_as_and(starter):
    assert through(starter, "Tom & Maria sind hier.") == ("Tom and Mary are here.", "")


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("pt", ["Exma. Senhora Dra. Ana Ribeiro,"]),
        ("pt", ["Moro na Av. da Liberdade, n.º 5.", "Venha cá."]),
        ("es", ["Vivo en la Avda. Mayor.", "Gracias."]),
        ("fr", ["Mme. Dupont habite bd. Voltaire.", "Merci."]),
    ],
)
def test_an_abbreviation_ends_no_sentence(language, sentences):
    pieces = text_document(" ".join(sentences)).pieces(language)
    assert [piece.sentence for piece in pieces if piece.sentence] == sentences


@pytest.mark.parametrize(
    ("suffix", "table"),
    [
        (".txt", "Milk\t1,200\t7\t2.1"),
        (".md", "| Milk | 1,200 | 7 | 2.1 |\n|---|---|---|---|\n"),
        (".html", "<table><tr><td>Milk</td><td>1,200</td><td>7</td><td>2.1</td></tr></table>"),
    ],
)
def test_a_cell_with_only_a_number_keeps_its_value(write, suffix, table):
    document = open_document(write(f"table{suffix}", table), "", [])
    segments = [*chain.from_iterable(Translator([Copier()]).stream(document, {}, Monitor()))]
    texts = [each.translation.text for each in segments]
    saved = document.render([each.piece for each in segments], texts, "de").decode()
    assert saved == table.replace("1,200", "1.200")
    assert not any(each.translation.doubt for each in segments if each.piece.text != "Milk")


@pytest.mark.parametrize(
    ("source", "translation", "is_doubted"),
    [
        ("Joaquim Carvalho", "Joachim Carvalho", True),
        ("Imobiliária Pereira & Filhos, Lda.", "Real Estate Pereira & Filhos, Lda.", True),
        ("Pereira & Filhos, Lda.", "Pereira & Filhos, Lda.", False),
        ("Caro João,", "Dear João,", False),
        ("Presidente Silva", "President Silva", False),
    ],
)
def test_a_signature_must_come_through(source, translation, is_doubted):
    assert bool(name_doubt(source, translation, ("pt", "en"))) == is_doubted


def test_a_protected_name_keeps_its_ampersand(starter):
    name = "Brandt & Söhne"
    assert name in through(starter, f"Ich arbeite für {name}.", {name: name})[0]
