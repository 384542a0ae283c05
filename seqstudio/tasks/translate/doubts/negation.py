"""Whether a translation has lost a negation, or gained one.

Each language has its plain negations, and its other ways to negate: “without”, prefixes, endings,
and words such as “fail”. A plain negation on one side needs one of either kind on the other.
An affix that negates verbs, but that other words share, is of the second kind.
"""

import re
from functools import cache
from typing import NamedTuple

from seqstudio.data.languages import Pair, base_code, is_unspaced

# Whole words, in which * is any letters and [!…] any but those: the plain negations | the others.
_TABLE = {
    "ar": "لا لم لن ليس ليست ولا ولم ولن | *لا *لم *لن *ليس* لست* لسنا *ما *غير *دون *عدم مش "
    "أبدا* ممنوع* *يمنع *يحظر مستحيل* *رفض* *فشل* *تعذر",
    "be": "не ні няма ніколі нічога ніхто | не* ня* ні* без* бяз* бес* забарон*",
    "bg": "не няма нито никога нищо никой | не* ням* ни* без* забран* липс* отказ*",
    "bn": "না নয় নেই নন | *না *নি নি* নয়* নও নই নাই ছাড়া* অ* বিনা ব্যর্থ*",
    "ca": "no ni tampoc | mai res ningú cap sense gens i[nmlr]*bles? incapa* insuf* descone* "
    "prohib* manca* falta* evit* només",
    "cs": "není nejsou nikdy nic nikdo žádn* nesmí* nemůž* nebud* nebyl* nemá nemám nelze | "
    "ne* ni* ani* bez* zakáz* zákaz* odmít* chyb*",
    "da": "ikke aldrig ingen intet ingenting hverken | nej ej uden u* *løs* *fri* næppe forbud* "
    "mangl* nægt* mis*",
    "de": "nicht nichts nie niemals niemand* kein keine keinem keinen keiner keines keins weder "
    "nirgend* keinesfalls keineswegs keinerlei | nein ohne kaum nicht* un[!dst]* uns[ciy]* unta* "
    "unen* unde* undi* undu* untr* unst* untersag* unterlass* *los *lose *lose[mnrs] *frei *freie* "
    "verbot* verbiet* fehl* *weiger* miss* nur erst außer statt anstatt wenig* falsch* egal "
    "vermeid* verhinder* ab ablehn* bestr[ei]* scheiter* versäum* ille* ausgeschlossen schlecht* "
    "selten* aufhör* ebensowenig",
    "el": "δεν δε μην μη ούτε | όχι ποτέ τίποτ* καν* καμ* χωρίς δίχως αδ* αν* άγνω* απαγορ* "
    "απέτυχ* αρν*",
    "en": "not no never none nobody nothing nowhere neither cannot *n't | nor without hardly "
    "scarcely barely seldom rarely un[!dit]* unt[!i]* unde[!r]* undi* undo* unin* unim* "
    "unid* non* *less free fail* lack* refus* den[iy]* forb[ia]d* prohibit* ban banned "
    "i[nmlr]*bl[ey] insuff* incorrect* incomplet* invalid inadequ* inappropr* inaccura* "
    "impatien* impolit* illegal* irrelev* disagree* dislik* disappro* disob* dissat* "
    "mis[su]* only yet except instead rather few wrong* avoid* prevent* stop declin* "
    "hate* ignor* whether dont cant wont",
    "es": "no nunca jamás nadie ningún ninguna ninguno tampoco ni | nada sin apenas "
    "i[nmlr]*bles? incapa* insuf* incorrect* innec* inváli* ilegal* descono* desagr* "
    "prohib* falta* carec* neg[aóu]* nieg* rechaz* evit* fracas* solo sólo poc[oa] mal",
    "et": "ei pole ära ärge ega | mitte* pol* är* ilma *ta *tu *matu* eba* keel* puud*",
    "eu": "ez | ez* gabe* inoiz inor* debeka*",
    "fa": "نیست* نمی* هرگز هیچ نباید | ن* بدون بی* غیر* عدم ممنوع*",
    "fi": "ei en et emme ette eivät älä älkää eikä | ei* en[kp]* et[kp]* emme* ette* äl* ell* "
    "*ttei* ilman *tta *ttä *ton *tön *ttom* *ttöm* epä* kiel* puut* tuskin",
    "fr": "pas aucun aucune ni | ne n'* non jamais rien personne nul* sans guère peine "
    "i[nmlr]*bles? inconnu* insuff* incorrect* inutil* invalid* illég* interdi* désa* "
    "mécon* mal manqu* refus* échou* évit* seul* peu faux ignor*",
    "gl": "non nunca xamais ninguén ningún ningunha tampouco nin | nada sen i[nmlr]*bles? "
    "incapa* insuf* descoñe* prohib* falta* evit* só",
    "gu": "નથી નહીં નહિ | ન ના નહ* વિના વગર અ* બિન* નિ*",
    "he": "לא ולא שלא אין אינו אינה אינם איני | *לא *אין *אינ* *אל *בלי *בלתי *אי אף מעולם לעולם "
    "*אסור* *חסר*",
    "hi": "नहीं मत | न ना नही बिना बगैर अ* गैर* नि* मना विफल इनकार",
    "hr": "ne nije nisu nisam nismo nisi niste neće* neću nema nemam* nemoj* nikad* ništa nitko "
    "niko | ne* ni* bez* bes* zabran* odbi*",
    "hu": "nem ne nincs* sincs* soha* semmi* senki* sem | se* nélkül* *tlan* *tlen* *talan* "
    "*telen* *mentes* til* hiány* még[s]* alig*",
    "id": "tidak tak bukan jangan belum tiada | tanpa *larang* gagal *tolak menolak non* bukan* "
    "jangan* tidak* kurang mustahil",
    "is": "ekki aldrei enginn engin ekkert hvorki | nei eng* né án ó* *laus* bann* varla",
    "it": "non nessun nessuno nessuna né nemmeno neanche neppure | no mai niente nulla senza "
    "i[nmlr]*bil[ei] incapac* insuff* inutil* illegal* sconosc* sbagli* viet* divieto "
    "proib* manc* rifiut* fall* evit* solo poc[oa] mal[e]?",
    "ja": "ません なかった | ない なく なかっ なけれ なし ず ぬ まい 無 不 非 未 否 禁 "
    "だめ ダメ いいえ いや るな くな うな すな 失敗 嫌",
    "ko": "않* 없* 못 못[하했한할합해]* 아니[다었라]* 아닙* 아닌 | *않* *없* *못* 안 안[돼되된됩]* "
    "아[니닌닙냐닐님]* *마 마[세십라]* 말[아고라]* 모[르릅른를]* 몰* 불* 부[족적정]* 무* 비* "
    "금지* 싫* 실패*",
    "lt": "ne nėra niekada niekas nieko negali* nebuvo nebus | ne* nė* nie* be *draud* *draus*",
    "lv": "nav ne nekad neviens nekas nevar* nebija nebūs | ne* nē bez* aizlieg*",
    "mt": "mhux qatt ebda | ma m'* *x le la xejn ħadd mingħajr bla",
    "nb": "ikke ikkje aldri ingen intet ingenting verken hverken korkje | nei ei inga uten utan u* "
    "*løs* *laus* *fri* neppe forb[uo]d* mangl* nekt* mis*",
    "nl": "niet geen nooit niets niks niemand nergens noch | nee niet* zonder on* *loos *loze "
    "*vrij* nauwelijks verbod* weiger* ontbr* mis* pas alleen slechts evenmin weinig",
    "pl": "nie nigdy nic nikt żaden żadn* ani | nie* ni[ck]* bez* brak* zakaz* zabron* odm[óo]*",
    "pt": "não nunca jamais ninguém nenhum nenhuma nem | nada sem tampouco i[nmlr]*ve(?:l|is) "
    "incapa* insuf* incorret* inváli* ilega* desconhec* desnec* desagr* proib* falt* "
    "falh* neg[aou]* recus* evit* fracass* só apenas pouc[oa] mal deix* exceto",
    "ro": "nu nici niciodată nimic nimeni niciun nicio | n ne* nici* fără i[nmlr]*bil* insuf* "
    "ilegal* interzi* lips* refuz* eșu* doar",
    "ru": "не нет ни нельзя никогда ничего никто | не* ни* без* бес* запре* отказ* отсутств* вряд "
    "едва",
    "sk": "nie nikdy nič nikto žiadn* žiaden nesmie* nemôž* nebud* nebol* nemá nemám | ne* ni* "
    "ani bez* zakáz* zákaz* odmiet* chýb*",
    "sl": "ne ni niso nisem nismo nisi niste nima* nikoli nič nihče noben* | ne* ni* brez* "
    "prepoved* zavrn*",
    "sq": "nuk mos s'* asnjë* askush asgjë | jo as* kurrë pa* mos* ndal*",
    "sv": "inte aldrig ingen inget inga ingenting varken | nej ej icke* ingen* utan o[!cfm]* "
    "of[öu]* om[ö]* *lös* *fri* knappast förbjud* sakna* vägra* miss*",
    "th": "ไม่ อย่า(?!ง) | มิ ห้าม ไร้ ปราศจาก เปล่า ขาด ปฏิเสธ",
    "tr": "değil* yok yoktu yoktur asla hiçbir *m[ıiuü]yor* | hayır hiç* yok* ne *m[ae][zdymns]* "
    "*m[ae]m[ıi]ş* *m[ae] *s[ıiuü]z* yasak*",
    "uk": "не ні немає нема ніколи нічого ніхто жодн* | не* ні* ані без* заборон* відмов* відсутн*",
    "vi": "chưa chẳng đừng | không chả chớ vô bất phi cấm thiếu khỏi chối",
    "zh": "没有 沒有 不是 不能 不会 不會 不要 不得 从未 從未 | 不 没 沒 无 無 未 非 "
    "别 別 勿 否 禁 莫 免 拒 缺 难 難 失",
}
_TABLE["sr"] = (
    "не није нису нисам нисмо неће* нема никад* ништа нико "
    f"{_TABLE['hr']} не* ни* без* бес* забран* одби*"
)
_TABLE |= {"bs": _TABLE["hr"], "ms": _TABLE["id"], "nn": _TABLE["nb"]}
# Phrases with a negation that negates nothing, or that is as often said without.
_IDIOMS = {
    "de": "nicht nichts nie niemals niemand* kein keine keinem keinen keiner keines keins weder "
    "nirgend* keinesfalls keineswegs keinerlei | nein ohne kaum nicht* un[!dsti]* "
    "uns[ciy]* unt[!e]* unin* und[eiu]* untersag* unterlass* *los *lose *lose[mnrs] *frei "
    "*freie* verbot* verbiet* fehl* *weiger* miss* nur erst außer statt anstatt wenig "
    "falsch* egal vermeid* verhinder* ablehn* bestreit* scheiter* versäum* illegal* "
    "ausgeschlossen selten* aufhör* ebensowenig",
    "en": r"not (?:only|just|least)|no (?:matter|later than|doubt)|or not|nothing but|no\. ?\d",
    "es": "no s[oó]lo|no obstante",
    "fr": r"(?:un|le|les|des|de|du|au|à|premiers?|deux|quelques) pas|n'est-ce pas|pas seulement",
    "it": "non solo|non appena|finché non",
    "ja": "(?:なり|いけ|しれ|すみ|すい|申し訳あり|申し訳ござい)ません",
    "nl": "niet alleen",
    "pt": "não só|não apenas|não obstante|(?:que|como) nunca|a não ser",
    "ru": "не только|тем не менее|пока не|бы ни",
}
_WITHOUT = {"de": "ohne", "en": "without", "es": "sin", "fr": "sans", "it": "senza", "pt": "sem"}
_CLAUSE = re.compile(r"[^,;:.!?()\"“”„«»–—，。；：！？、]+[?？]?")
# \w leaves out the vowel signs of Indian scripts.
_LETTER = r"[\w\u0900-\u0963\u0980-\u0aff]"
_MAX_TAG_WORDS = 3


class _Patterns(NamedTuple):
    plain: re.Pattern[str]
    other: re.Pattern[str]
    idioms: re.Pattern[str]


def negation_doubt(sentence: str, translation: str, languages: Pair) -> str:
    """Why the two differ in what they deny. Empty if they agree, or a language is unknown."""
    languages = base_code(languages[0]), base_code(languages[1])
    if not all(language in _TABLE for language in languages):
        return ""
    source, target = (text.lower().replace("’", "'") for text in (sentence, translation))
    replies = _reply(source, languages[0]), _reply(target, languages[1])
    if all(replies):  # They answer each other, and no later negation.
        source, target = source.replace(replies[0], "", 1), target.replace(replies[1], "", 1)
    if word := _unmatched(source, target, *languages):
        return f"the negation “{word}” may be lost"
    if word := _unmatched(target, source, languages[1], languages[0]):
        return f"the negation “{word}” is not in the original"
    return ""


def _reply(text: str, language: str) -> str:
    """The “no” of “No, I can’t”, if the text opens so."""
    opening = found[0].strip() if (found := _CLAUSE.search(text)) else ""
    patterns = _patterns(language)
    return opening if patterns.plain.fullmatch(opening) or patterns.other.fullmatch(opening) else ""


def _unmatched(text: str, other: str, language: str, other_language: str) -> str:
    """A negation of `text`, if `other` has too few to answer them all."""
    if not (plain := _plain_negations(text, language)):
        return ""
    theirs = _patterns(other_language)
    answers = len(theirs.plain.findall(other)) + len(
        theirs.other.findall(theirs.plain.sub("", other))
    )
    # “Not without” needs two: a lone “without” says the opposite.
    needed = len(plain) + (_WITHOUT.get(language) in text.split())
    return plain[0] if answers < needed else ""


def _plain_negations(text: str, language: str) -> list[str]:
    """At most one a clause, as many languages double them. “No,” and “isn’t it?” are none."""
    patterns = _patterns(language)
    if not patterns.plain.search(text):
        return []
    found = []
    for index, clause in enumerate(_CLAUSE.findall(patterns.idioms.sub(" ", text))):
        is_tag = index and clause.endswith("?") and len(clause.split()) <= _MAX_TAG_WORDS
        if (word := patterns.plain.search(clause)) and word[0] != clause.strip() and not is_tag:
            found.append(word[0])
    return found


@cache
def _patterns(language: str) -> _Patterns:
    edges = ("", "") if is_unspaced(language) else (f"(?<!{_LETTER})", f"(?!{_LETTER})")

    def compiled(words: str) -> re.Pattern[str]:
        options = "|".join(words.split()).replace("*", f"{_LETTER}*").replace("[!", r"[^\W")
        return re.compile(f"(?:{options})".join(edges))

    plain, other = map(compiled, _TABLE[language].split(" | "))
    idioms = _IDIOMS.get(language, "(?!)")
    return _Patterns(plain, other, re.compile(f"{edges[0]}(?:{idioms})"))
