"""Doubts and their reasons, and choosing among engines. The sentences are model-written."""

from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from seqstudio.__main__ import main
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.documents.document import Piece
from seqstudio.data.documents.reader import text_document
from seqstudio.data.pairs import Pairs
from seqstudio.models.marian_engine import open_marian
from seqstudio.models.registry import open_model
from seqstudio.models.seq2seq import RecurrentDecoder, TrainedEngine
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, AttentionMap, Engine, Hypothesis
from seqstudio.models.vocabulary import Vocabulary
from seqstudio.tasks.translate.doubts.names import name_doubt
from seqstudio.tasks.translate.doubts.negation import negation_doubt
from seqstudio.tasks.translate.doubts.number_words import LANGUAGES, number_doubt
from seqstudio.tasks.translate.segments import Segment, Translation, doubt_summary
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator


class Scripted(Engine):
    """Gives the answers that it was handed, and otherwise its input."""

    placeholders, reads_numbers, max_tokens = TAUGHT_PLACEHOLDERS, True, 30

    def __init__(self, answers=(), languages=("de", "en"), rewrite=str):
        self.source, self.target = languages
        self.seen, self._answers, self._rewrite = [], dict(answers), rewrite

    def unseen(self, text):
        return [letter for letter in dict.fromkeys(text) if "А" <= letter <= "я"]

    def count_tokens(self, sentence):
        return sum(1 + len(word) // 10 for word in sentence.split())

    def decode(self, sentences, beam, monitor):
        self.seen += sentences
        found = (self._answers.get(each, self._rewrite(each)) for each in sentences)
        return [[Hypothesis(each) if isinstance(each, str) else each] for each in found]

    def attention(self, sentence, translation, monitor):
        return AttentionMap([sentence], list(map(str, self._answers.values())), [])


def mute_for(word, languages=("de", "en")):
    return Scripted((), languages, lambda text: "" if word in text.lower() else text.upper())


def translations(translator, text, known=None, monitor=None):
    chunks = translator.stream(text_document(text), known or {}, monitor or Monitor())
    return [each.translation for each in chain.from_iterable(chunks) if each.piece.sentence]


def doubt_of(sentence, answer, glossary=None):
    [found] = translations(Translator([Scripted({sentence: answer})], glossary=glossary), sentence)
    return found.doubt


@pytest.fixture
def starter():
    return open_model(TASK.starter, TASK, Monitor()).engine("de", "en")


# “Tom is not at home”, “Tom is at home”, and the like.
DENIALS = """
ar|توم ليس في البيت.|توم في البيت.
be|Том не дома.|Том дома.
bg|Том не е вкъщи.|Том е вкъщи.
bn|টম বাড়িতে নেই।|টম বাড়িতে আছে।
bs|Tom nije kod kuće.|Tom je kod kuće.
ca|En Tom no és a casa.|En Tom és a casa.
cs|Tom není doma.|Tom je doma.
da|Tom er ikke hjemme.|Tom er hjemme.
de|Tom ist NICHT zu Hause.|Tom ist zu Hause.
el|Ο Τομ δεν είναι σπίτι.|Ο Τομ είναι σπίτι.
es|Tom no está en casa.|Tom está en casa.
et|Tom ei ole kodus.|Tom on kodus.
eu|Tom ez dago etxean.|Tom etxean dago.
fa|تام در خانه نیست.|تام در خانه است.
fi|Tom ei ole kotona.|Tom on kotona.
fr|Tom n’est pas chez lui.|Tom est chez lui.
gl|Tom non está na casa.|Tom está na casa.
gu|ટોમ ઘરે નથી.|ટોમ ઘરે છે.
he|טום לא בבית.|טום בבית.
hi|टॉम घर पर नहीं है।|टॉम घर पर है।
hr|Tom nije kod kuće.|Tom je kod kuće.
hu|Tom nincs otthon.|Tom otthon van.
id|Tom tidak di rumah.|Tom ada di rumah.
is|Tom er ekki heima.|Tom er heima.
it|Tom non è a casa.|Tom è a casa.
ja|トムは家にいません。|トムは家にいます。
ko|톰은 집에 없다.|톰은 집에 있다.
lt|Tomo nėra namie.|Tomas yra namie.
lv|Toms nav mājās.|Toms ir mājās.
ms|Tom tiada di rumah.|Tom ada di rumah.
mt|Tom mhux id-dar.|Tom qiegħed id-dar.
nb|Tom er ikke hjemme.|Tom er hjemme.
nl|Tom is niet thuis.|Tom is thuis.
nn|Tom er ikkje heime.|Tom er heime.
pl|Toma nie ma w domu.|Tom jest w domu.
pt|O Tom não está em casa.|O Tom está em casa.
ro|Tom nu este acasă.|Tom este acasă.
ru|Тома нет дома.|Том дома.
sk|Tom nie je doma.|Tom je doma.
sl|Toma ni doma.|Tom je doma.
sq|Tomi nuk është në shtëpi.|Tomi është në shtëpi.
sr|Том није код куће.|Том је код куће.
sv|Tom är inte hemma.|Tom är hemma.
th|ทอมไม่อยู่บ้าน|ทอมอยู่บ้าน
tr|Tom evde değil.|Tom evde.
uk|Тома немає вдома.|Том удома.
vi|Tom chưa về nhà.|Tom đã về nhà.
zh|汤姆没有在家。|汤姆在家。
zh_hant|湯姆沒有在家。|湯姆在家。
"""


def test_a_lost_or_added_negation_is_found_in_each_language():
    for language, no, yes in (row.split("|") for row in DENIALS.strip().splitlines()):
        for english, same, opposite in (("Tom isn’t home.", no, yes), ("Tom is home.", yes, no)):
            assert not negation_doubt(same, english, (language, "en")), language
            assert not negation_doubt(english, same, ("en", language)), language
            assert negation_doubt(opposite, english, (language, "en")), language
            assert negation_doubt(english, opposite, ("en", language)), language


@pytest.mark.parametrize(
    ("check", "languages", "sentence", "right", "wrong", "quoted"),
    [
        (negation_doubt, "de en", "Es geht nicht.", "Impossible.", "It is important.", "nicht"),
        (negation_doubt, "de en", "Nicht ohne Hut.", "Not without it.", "Without it.", "nicht"),
        (negation_doubt, "en de", "It's not, is it?", "Nicht so, oder?", "So.", "not"),
        (negation_doubt, "de en", "Es ist so.", "It is, isn't it?", "It isn't.", "isn't"),
        (negation_doubt, "es en", "No vi a nadie.", "I saw nobody.", "I saw somebody.", "no"),
        (negation_doubt, "pt en", "Não, não vou.", "No, I won't.", "No, I will.", "não"),
        (negation_doubt, "en cs", "I don't sing.", "Nezpívám.", "Zpívám.", "don't"),
        (
            negation_doubt, "de en", "Er kam nicht, und sie rief nicht an.",
            "He didn't come and she didn't call.", "He didn't come and she called.", "nicht",
        ),
        (number_doubt, "de en", "In vierzehn Tagen", "In 14 days", "In four days", "four"),
        (number_doubt, "de en", "Um halb neun", "Half past eight", "Half past nine", "neun"),
        (number_doubt, "de en", "Um halb neun", "At 20:30", "At 9:30", "halb neun"),
        (number_doubt, "en de", "At half past six", "Um halb sieben", "Um halb sechs", "six"),
        (
            number_doubt, "de en", "Zweihundertvierunddreißig Euro",
            "Two hundred and thirty-four euros", "Two hundred and forty-three euros", "forty-three",
        ),
        (number_doubt, "de en", "3 Milliarden", "3 billion", "3 million", "3 million"),
        (number_doubt, "en de", "A three-year plan", "Ein dreijähriger Plan", "Ein Plan", "three"),
        (number_doubt, "fr en", "Quatre-vingt-dix jours", "Ninety days", "Eighty days", "Eighty"),
        (number_doubt, "pt en", "Os dois vieram", "Both came", "All three came", "three"),
        (number_doubt, "en ja", "Thirty days", "三十日間", "十三日間", "Thirty"),
        (number_doubt, "en ru", "With five cats", "С пятью кошками", "С шестью кошками", "five"),
        (name_doubt, "de en", "Aus Deutschland", "German-made", "From Armenia", "Armenia"),
        (name_doubt, "de en", "Nach Österreich", "To Austria", "To Australia", "Australia"),
        (name_doubt, "de en", "Aus der Türkei", "From Turkey", "From there", "Türkei"),
        (name_doubt, "en ru", "In Germany", "В Германии", "В стране", "Germany"),
        (name_doubt, "en zh_hant", "In Germany", "在德國", "在法國", "法國"),
        (name_doubt, "de en", "Am 3. Juni", "On Jun. 3", "On July 3", "July"),
        (name_doubt, "pt en", "Na terça-feira", "On Tuesday", "On Thursday", "Thursday"),
        (name_doubt, "de en", "Auf Polnisch", "In Polish", "In French", "French"),
        (name_doubt, "de en", "Zehn Euro", "€10", "Ten dollars", "dollars"),
        (name_doubt, "de en", "Danke, Frau Dr. Koch", "Thanks, Dr Koch", "Thanks, Dr Cook", "Koch"),
        (name_doubt, "pt en", "João Branco", "João Branco", "John White", "White"),
        (name_doubt, "de en", "Jürgen Schwarz", "Jürgen Schwarz", "Jürgen Black", "Black"),
    ],
)  # fmt: skip
def test_a_change_is_quoted_and_a_rewording_passes(
    check, languages, sentence, right, wrong, quoted
):
    pair = tuple(languages.split())
    assert check(sentence, right, pair) == ""
    assert quoted in check(sentence, wrong, pair)


# CLDR's rules for Slovenian spell 3,000 as 2,000.
@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(LANGUAGES - {"sl"})), st.integers(3, 99_999), st.integers(1, 9))
def test_a_spelled_number_matches_its_own_value_only(language, number, error):
    spelled = RbnfEngine.for_language("no" if language == "nb" else language).format_number(number)
    english = RbnfEngine.for_language("en").format_number
    assert not number_doubt(spelled.text, english(number).text, (language, "en"))
    assert not number_doubt(spelled.text, str(number), (language, "en"))
    assert number_doubt(spelled.text, str(number + 100 * error), (language, "en"))


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text(), st.sampled_from(["", "de", "ja", "ta", "zh_hant", "elvish", "a/b"]))
def test_any_text_in_any_language_gets_an_answer(one, other, language):
    for check in (negation_doubt, number_doubt, name_doubt):
        for pair in ((language, "en"), ("en", language)):
            assert isinstance(check(f"{one} two", f"{other} 3", pair), str)
        assert check(one, one, (language, language)) == ""


def test_nothing_is_said_of_an_unknown_language():
    for check in (negation_doubt, number_doubt, name_doubt):
        assert check("Not five in Germany.", "Mae govannen.", ("en", "elvish")) == ""


@pytest.mark.parametrize(
    ("sentence", "answer", "reason"),
    [
        ("Er ist müde.", Hypothesis("He is tired.", -0.1), ""),
        ("Er ist müde.", Hypothesis("He is mud.", -0.9), "the model is unsure"),
        (
            "Er ist müde.",
            Hypothesis("He is mire.", -0.9, (), [("He", -3), ("mire.", -2)]),
            "“mire”",
        ),
        ("Er ist müde.", "He is \ufffd.", "no word for a part"),
        ("Er ist so alt.", Hypothesis("Er ist so alt.", -0.01), "still in German"),
        ("Er ist so alt wie du.", Hypothesis("Er ist so alt as du.", -0.01), "still in German"),
        ("Anna van der Berg, Bonn.", "Anna van der Berg, Bonn.", ""),
        ("Er ist hundemüde.", "He is hundemüde.", ""),
        ("Er ist sterbensmüde.", "He is sterbensmüde.", "“sterbensmüde” may be left untranslated"),
        ("Im Treppenhaus steht er.", "He is in the Treppenhaus.", "“Treppenhaus” may be left"),
        ("Rechnung.", "Rechnung.", "“Rechnung” may be left untranslated"),
        ("Er lebt in Mönchengladbach.", "He lives in Mönchengladbach.", ""),
        ("Lies www.nicht.de bitte.", "Please read www.nicht.de now.", ""),
        ("Er kommt selten.", Hypothesis("He comes.", 0, [("Er", 1), ("selten.", 0)]), "“selten”"),
        ("Er kommt, sobald Wetter und Straßenzustand passen.", "He comes.", "a part may be left"),
        ("Praxis Anna Klein.", "Anna Klein.", "“Praxis” may be left out"),
    ],
)
def test_the_engines_evidence_gives_the_reason(sentence, answer, reason):
    doubt = doubt_of(sentence, answer)
    assert reason in doubt if reason else not doubt


def test_neither_a_forced_term_nor_a_correction_is_doubted():
    sentence, answer = "Er lebt in Deutschland.", "He lives in the FRG."
    assert doubt_of(sentence, answer)
    assert not doubt_of(sentence, answer, {"Deutschland": "FRG"})
    engine, own = Scripted(), Translation("He is not here.", corrected=True)
    assert translations(Translator([engine]), sentence, {sentence: own}) == [own]
    assert not engine.seen


@given(st.lists(st.lists(st.sampled_from(["good", "day,", "12", "mute"]), max_size=45), max_size=4))
def test_exactly_the_sentences_with_source_words_left_are_marked(lines):
    text = "\n\n".join(" ".join(["Well", *words]) + "." for words in lines)
    for found in translations(Translator([mute_for("mute", ("", ""))]), text):
        assert ("left untranslated, as" in found.doubt) == ("mute" in found.text)


def test_notices_give_the_place_and_the_cause(monitor):
    text = "Gut.\n\nEin stummer Satz.\nПривет мир.\nhttps://example.com/a\n1, 2, 3"
    found = translations(Translator([mute_for("stumm")]), text, monitor=monitor)
    assert [each.text for each in found if each.doubt] == ["Ein stummer Satz.", "Привет мир."]
    letters, silent, unreadable = (each.text for each in monitor.of(Notice))
    assert "П" in letters
    assert all(part in silent for part in ("no output", "line 3, “Ein stummer Satz.”"))
    assert all(part in unreadable for part in ("cannot read", "line 4"))


@pytest.mark.parametrize(
    ("marks", "summary"),
    [
        ("..", ""),
        ("?", "This translation may be wrong."),
        ("??", "2 of 2 sentences may be wrong."),
        ("???...", "3 of 6 sentences may be wrong."),
        ("???..", "This model cannot translate this text: 3 of 5 sentences may be wrong."),
    ],
)
def test_the_summary_is_blunt_only_when_most_of_a_text_is_doubtful(marks, summary):
    segments = [Segment(Piece("Ja.", "Ja."), Translation("Yes.", m.strip("."))) for m in marks]
    assert doubt_summary([*segments, Segment(Piece("\n"))]) == summary


def test_a_later_engine_gets_only_the_doubts_and_wins_only_if_clearly_better():
    quick = Scripted(
        {
            "Gut.": "Good.",
            "Er kommt nicht.": "He comes.",
            "Na ja.": Hypothesis("Oh well, then.", -0.7),
            "Ach so.": Hypothesis("Alas so, then.", -2.0),
        }
    )
    slow = Scripted(
        {
            "Gut.": "Fine.",
            "Er kommt nicht.": "He is not coming.",
            "Na ja.": Hypothesis("Now yes, then.", -0.65),
            "Ach so.": Hypothesis("Oh, I see now.", -0.8),
        }
    )
    translator = Translator([quick, slow])
    found = translations(translator, "Gut. Er kommt nicht. Na ja. Ach so.")
    assert [(each.text, bool(each.doubt)) for each in found] == [
        ("Good.", False),
        ("He is not coming.", False),
        ("Oh well, then.", True),
        ("Oh, I see now.", True),
    ]
    assert "Gut." not in slow.seen
    detail = translator.detail("Gut.", "Fine.", Monitor())
    assert detail.alternatives == ["Fine.", "Good."]
    assert "Fine." in detail.attention.target


def test_doubts_on_either_side_of_english_count():
    first = Scripted({"Er kommt nicht.": "He comes.", "Drei Tage.": "Three days.", "Stumm.": ""})
    second = Scripted({"He comes.": "Il vient.", "Three days.": "Cinq jours."}, ("en", "fr"))
    lost, changed, silent = translations(
        Translator([first], [second]), "Er kommt nicht. Drei Tage. Stumm."
    )
    assert lost == ("Il vient.", "on the way into English, the negation “nicht” may be lost", False)
    assert changed.doubt == "“Three” may have become “Cinq”"
    assert (silent.text, bool(silent.doubt)) == ("Stumm.", True)
    assert "Stumm." not in second.seen


def test_a_term_survives_both_steps_and_shields_no_other_word():
    first = Scripted((), ("fr", "en"), lambda text: text.replace("cadeau", "Gift"))
    second = Scripted((), ("en", "de"), lambda text: text.replace("Gift", "Geschenk"))
    translator = Translator([first], [second], glossary={"poison": "Gift"})
    found = translations(translator, "Le poison rouge. Le cadeau rouge.")
    assert [each.text for each in found] == ["Le Gift rouge.", "Le Geschenk rouge."]


def test_scores_ignore_the_glossary():
    translator = Translator([Scripted({"Der Hund.": "The dog."})], glossary={"Hund": "hound"})
    assert "hound" in translator.translate("Der Hund.", Monitor())
    assert translator.evaluate(Pairs([("Der Hund.", "The dog.")]), Monitor()).scores["chrf"] == 100


def test_the_first_chunk_is_small_and_later_ones_are_large():
    text = "\n".join(f"Satz {number}." for number in range(1500))
    monitor = Monitor()
    monitor.clock = lambda: 0.0
    chunks = Translator([Scripted()]).stream(text_document(text), {}, monitor)
    sizes = [sum(bool(each.piece.sentence) for each in chunk) for chunk in chunks]
    assert sizes[0] <= 10
    assert sizes[1] >= 500
    assert sum(sizes) == 1500


def test_the_starter_is_sure_of_everyday_sentences_and_owns_up_to_a_letter(starter):
    everyday = translations(Translator([starter]), "Der Hund schläft! Ich habe keine Zeit.")
    assert everyday[0].text.startswith("The dog is sleeping")
    assert not any(each.doubt for each in everyday)
    [unsure] = translations(Translator([starter]), "Die Schule haftet nicht für die Sachen.")
    assert unsure.doubt.split("unsure of “")[1].rstrip("”") in unsure.text
    letter = text_document(
        "Die Nebenkostenabrechnung ergibt eine Nachzahlung. Ihr Eigenanteil wird abgebucht. "
        "Nehmen Sie keine blutverdünnenden Mittel ein."
    )
    segments = list(chain.from_iterable(Translator([starter]).stream(letter, {}, Monitor())))
    assert "“Nebenkostenabrechnung”" in segments[0].translation.doubt
    assert "cannot translate" in doubt_summary(segments)


def test_a_small_corpus_makes_every_word_outside_it_unfamiliar():
    texts = [" el perro compra una casa", " the dog buys a house"] * 2
    vocabulary = Vocabulary.fit(texts, "subword", 8000, Monitor())
    roomy, full = (
        TrainedEngine(RecurrentDecoder({}), vocabulary, ("es", "en"), 48, 0.1, limit)
        for limit in (8000, len(vocabulary))
    )
    assert roomy.unfamiliar("Compra una casa, perro holandes") == ["holandes"]
    # A vocabulary that was kept tiny spells out known words too.
    assert full.unfamiliar("perro holandes") == []


def test_mozillas_model_is_trusted_on_plain_text_and_not_on_a_word_that_it_copies(mozilla_files):
    folder = mozilla_files["pt-en"]
    engine = open_marian(next(folder.glob("model.*")), [*folder.glob("*.spm")] * 2, ("pt", "en"))
    text = (
        "Não posso ir à Alemanha na terça-feira. O contrato dura catorze meses. "
        "O suinicultor foi atacado na pocilga."
    )
    *plain, rare = translations(Translator([engine]), text)
    assert [each.doubt for each in plain] == ["", ""]
    assert "may be left untranslated" in rare.doubt


def test_the_terminal_says_so_when_translating_and_scoring(hub, write, capsys, monkeypatch):
    monkeypatch.setattr(
        TrainedEngine, "decode", lambda _, sentences, *__: [[Hypothesis("")]] * len(sentences)
    )
    pairs = write(
        "p.tsv", "German\tEnglish\nIch bin eulenmüde.\tI am as tired as an owl.\nDanke!\tThanks!"
    )
    translate = ["translate", "Ich bin eulenmüde.", "--model", TASK.starter]
    for words in (translate, ["evaluate", TASK.starter, str(pairs)]):
        main(words)
        said = capsys.readouterr().err
        assert all(part in said for part in ("no output", "“Ich bin eulenmüde.”"))


def test_a_rare_word_on_its_own_is_beyond_the_starter(starter):
    rare, common = translations(Translator([starter]), "Heizung\nWasser")
    assert "hardly knows" in rare.doubt
    assert (common.text, common.doubt) == ("Water", "")
