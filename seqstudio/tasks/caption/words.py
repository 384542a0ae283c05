"""The words of a caption in any script, and the base forms of English ones."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache


def word_set(text: str) -> frozenset[str]:
    """The words of a list that is written with spaces between them."""
    return frozenset(text.split())


def _pairs(text: str) -> dict[str, str]:
    return {form: base for form, _, base in (pair.partition(":") for pair in text.split())}


_PLURALS = _pairs("""
    men:man women:woman children:child people:person feet:foot teeth:tooth geese:goose mice:mouse
    oxen:ox cacti:cactus fungi:fungus leaves:leaf loaves:loaf knives:knife wives:wife wolves:wolf
    calves:calf halves:half shelves:shelf scarves:scarf hooves:hoof elves:elf thieves:thief
    buses:bus busses:bus lenses:lens gases:gas canvases:canvas cactuses:cactus circuses:circus
    octopuses:octopus walruses:walrus irises:iris campuses:campus tomatoes:tomato potatoes:potato
    mangoes:mango heroes:hero volcanoes:volcano flamingoes:flamingo mosquitoes:mosquito
    dominoes:domino buffaloes:buffalo skis:ski taxis:taxi kiwis:kiwi bikinis:bikini saris:sari
    menus:menu emus:emu tutus:tutu cookies:cookie movies:movie brownies:brownie collies:collie
    hoodies:hoodie selfies:selfie smoothies:smoothie beanies:beanie goalies:goalie veggies:veggie
    zombies:zombie wheelies:wheelie magpies:magpie neckties:necktie prairies:prairie
    mustaches:mustache moustaches:moustache quiches:quiche
""")
_NOT_PLURALS = word_set("""
    lens canvas christmas series species news atlas texas always towards perhaps rhinoceros
    ramen specimen abdomen omen amen stamen yemen carmen
""")
_VERB_FORMS = _pairs("""
    ran:run sat:sit stood:stand held:hold rode:ride ridden:ride flew:fly flown:fly swam:swim
    ate:eat eaten:eat drank:drink wore:wear worn:wear threw:throw thrown:throw caught:catch
    slept:sleep drove:drive driven:drive sang:sing sung:sing hung:hang fell:fall fallen:fall
    took:take taken:take made:make dug:dig swung:swing slid:slide leapt:leap knelt:kneel fed:feed
    fought:fight drew:draw drawn:draw wrote:write written:write blew:blow blown:blow grew:grow
    grown:grow broke:break broken:break froze:freeze frozen:freeze hid:hide hidden:hide laid:lay
    lying:lie tying:tie dying:die tied:tie lied:lie died:die skied:ski goes:go going:go went:go
    using:use used:use shook:shake spoke:speak bought:buy sold:sell gave:give given:give
    built:build bent:bend spun:spin parked:parking
""")
# As forms of verbs, these would find ears, trains, bowls and parks.
_NOT_VERB_FORMS = word_set("""
    earring herring evening morning wedding ceiling pudding parking training bowling boxing
    bearing railing awning lightning dumpling duckling stocking icing siding setting clearing
    clothing housing landing tired manned canned crooked wicked naked hundred united
""")
IRREGULAR = frozenset({*_PLURALS, *_PLURALS.values(), *_VERB_FORMS, *_VERB_FORMS.values()})
"""The words whose forms are listed here."""

FUNCTION_WORDS = word_set("""
    a an the this that these those some any each every all both either neither no not none other
    others another such same own many much more most few several lot lots various multiple
    i me my we us our you your he him his she her hers it its they them their itself himself
    herself themselves who whom whose which what where when why how while whilst there here
    someone somebody something anything nothing everything everyone and or but nor so as if
    than then though although because also too very just only still even almost about around
    of in on at to for from by with without within into onto upon off out up down over under
    above below beneath underneath behind beside besides between among amongst amid against along
    alongside across through throughout toward towards past near nearby next atop inside outside
    before after during until via like away apart together is are was were be been being am
    has have had having do does did doing will would could should may might must
""")
COLOURS = word_set("""
    black white grey gray red orange yellow green blue purple pink brown tan beige gold golden
    silver teal turquoise maroon navy cream blond blonde brunette
""")
NUMBERS = word_set("""
    one two three four five six seven eight nine ten eleven twelve twenty dozen hundred thousand
    first second third
""")
# The commonest words of the other languages in Latin script, where English has none like them.
_FOREIGN_WORDS = word_set("""
    der das den dem ein eine einer einem einen und mit auf im ist sind zwei vor beim zum uber
    le les un une des du et dans sur avec est au aux deux la el los las una unos en con del sobre
    y dos um uma os com na da em numa il gli di che nel nella sul sulla della su e de het een op
    och ett pa og med w z ve bir ja
""")
_IN_MANY_LANGUAGES = word_set("a an am as do i in no")

# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Korean joins particles to its nouns.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)
# Latin, Greek and Cyrillic accents, and the optional vowels of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\ufe0f\xad]")
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_ASCII_WORD = re.compile(r"[a-z]+|[0-9]+")
_WORD = re.compile(r"\d+|[^\d ]+")
_FIRST_EMOJI = "\U0001f000"
_VERB_ENDING = re.compile(r"(.*[aeiouy].*?)(?:ing|(?<!e)ed)")
_DOUBLED = re.compile(r".*[^aeiou][aeiou]([bdgmnprt])\1|.*[aeiou].*ell")
# One short syllable, after which an e makes another word: car and care, plan and plane.
_SHORT = re.compile(r"[^aeiou]*[aeiouy][^aeiouwxy]")


def split_words(text: str) -> list[str]:
    """The words, without case, accents or punctuation. An `UNSPACED` character is a word."""
    text = _POSSESSIVE.sub("", text.casefold())
    if text.isascii():
        return _ASCII_WORD.findall(text)
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall("".join(map(_spaced, unicodedata.normalize("NFC", bare))))


@cache
def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LMN":
        plain = _PLAIN_LETTERS.get(character, character)
        return f" {character} " if UNSPACED.match(character) else plain
    return f" {character} " if category == "So" and character >= _FIRST_EMOJI else " "


def is_english(words: Sequence[str]) -> bool:
    """Whether a caption's words may be English. A language identifier needs longer texts."""
    foreign = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
    english = sum(word in FUNCTION_WORDS and word not in _IN_MANY_LANGUAGES for word in words)
    return foreign <= english


def singular(word: str) -> str:
    """The singular of an English noun in lower case. It also takes the s from a verb."""
    if word in _PLURALS or word in _NOT_PLURALS:
        return _PLURALS.get(word, word)
    if word.endswith("men"):
        return f"{word[:-3]}man"
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return f"{word[:-3]}y"
    is_es = word.endswith(("sses", "shes", "ches", "xes", "zzes")) and word != "axes"
    return word[:-2] if is_es else word[:-1]


@lru_cache(100_000)
def stem(word: str) -> str:
    """What the plural and the verb forms of a word share: ride for rides, riding and rode.

    Porter's stemmer would also join animal with animation, and knows no irregular form.
    """
    word = _VERB_FORMS.get(word) or singular(word)
    if word not in _NOT_VERB_FORMS and (found := _VERB_ENDING.fullmatch(word)):
        root = found[1]
        if word.endswith("ied"):
            word = f"{root[:-1]}y"
        elif _DOUBLED.fullmatch(root):
            word = root[:-1]
        else:
            word = f"{root}e" if _SHORT.fullmatch(root) else root
    if len(word) > 4 and word.endswith("ie"):
        return f"{word[:-2]}y"
    is_silent = len(word) > 3 and word.endswith("e") and not _SHORT.fullmatch(word[:-1])
    return word[:-1] if is_silent and not word.endswith("ee") else word
