"""Model-written sentence pairs with special terms, in Portuguese and English, and in German.

Settings are chosen on the validation terms. The test terms are of another trade, and have other
sentences round them. In a Portuguese frame, @ is the ending o or a that agrees with the term.
"""

# ruff: noqa: E501
import random
from typing import NamedTuple


class Example(NamedTuple):
    """A sentence and the term in it, each by language."""

    sentence: dict[str, str]
    term: dict[str, str]


# The Portuguese article and term, and the English term.
_TERMS = {
    "validation": """
        o orçamento=cost outline; a fatura=charge note; o armazém=stock hall; a encomenda=job ticket
        o contrato=service deed; a garantia=cover pledge; o fornecedor=trade partner
        a empilhadeira=lift truck; o romaneio=packing manifest; a balança=weighbridge
        o crachá=site pass; a vistoria=walkround; o lacre=tamper tag; a doca=loading bay
        o comprovante=proof slip; a planilha=tally grid; o estrado=skid; a escala=duty rota
        o galpão=transit shed; a remessa=consignment""",
    "test": """
        o prontuário=care chart; a receita=medication order; o plantão=cover shift
        a enfermaria=bed unit; o laudo=findings letter; a maca=transfer trolley
        o convênio=payer scheme; a triagem=intake check; o atestado=fit note; a consulta=care visit
        o curativo=wound pad; a guia=referral voucher; o ambulatório=day clinic
        a seringa=dosing barrel; o formulário=entry sheet; a mensalidade=member levy
        o exame=workup; a cadeira de rodas=mobility seat; o berçário=newborn suite
        a autorização=clearance code""",
}
_TRAINING_FRAMES = """
    @ # ainda não chegou.|The # has not arrived yet.
    @ # foi verificad@ ontem.|The # was checked yesterday.
    Precisamos d@ # até sexta-feira.|We need the # by Friday.
    O gerente perguntou sobre @ #.|The manager asked about the #.
    @ # não está disponível hoje.|The # is not available today.
    Houve um problema com @ #.|There was a problem with the #.
    Por favor, confira @ # novamente.|Please check the # again.
    @ nov@ # já foi aprovad@.|The new # has already been approved.
    A equipe discutiu @ # na reunião.|The team discussed the # at the meeting.
    Ninguém mencionou @ #.|Nobody mentioned the #.
    @ # aparece no sistema.|The # appears in the system.
    Enviamos uma foto d@ # ao cliente.|We sent a photo of the # to the customer.
    @ # mudou no mês passado.|The # changed last month.
    Ela é responsável pel@ #.|She is responsible for the #.
    Não encontrei @ # na lista.|I did not find the # on the list.
    @ # é muito importante para nós.|The # is very important to us.
    Vamos falar d@ # amanhã.|We will talk about the # tomorrow.
    O custo d@ # aumentou.|The cost of the # has gone up.
    @ # precisa de mais atenção.|The # needs more attention.
    Eles reclamaram d@ # outra vez.|They complained about the # again.
    Os dados d@ # estão errados.|The details of the # are wrong.
    @ # será substituíd@ em breve.|The # will be replaced soon.
    Recebi uma mensagem sobre @ #.|I received a message about the #.
    O diretor gostou d@ #.|The director liked the #."""
_NEW_FRAMES = {
    "validation": """
        Você sabe quem cuidou d@ # enquanto eu estava de férias?|Do you know who looked after the # while I was on holiday?
        Se @ # atrasar de novo, teremos que avisar a polícia.|If the # is late again, we will have to tell the police.
        Sem @ #, nada disso teria sido possível.|Without the #, none of this would have been possible.
        Meu irmão, que trabalha no porto, nunca viu @ # de perto.|My brother, who works at the port, has never seen the # up close.
        Que # você prefere?|Which # do you prefer?
        Segundo o jornal, cada # custa mais do que o governo esperava.|According to the newspaper, each # costs more than the government expected.""",
    "test": """
        Por que ninguém me contou que @ # tinha sido cancelad@?|Why did nobody tell me that the # had been cancelled?
        Embora estivesse cansada, minha mãe quis ver @ # antes do jantar.|Although she was tired, my mother wanted to see the # before dinner.
        Graças à ajuda dos vizinhos, @ # ficou pront@ em dois dias.|Thanks to the help of the neighbours, the # was ready in two days.
        Quanto tempo leva para conseguir outr@ #?|How long does it take to get another #?
        O juiz disse que qualquer # pode ser usad@ como prova.|The judge said that any # can be used as evidence.
        Esqueça @ # e venha almoçar conosco!|Forget the # and come and have lunch with us!""",
}
_FRAMES_A_TERM = 15

# A letting agency's terms, in sentences unlike those of its own pairs.
_GERMAN_TERMS = """
    die Nebenkostenabrechnung=service charge statement; die Kaution=deposit; die Kaltmiete=base rent
    die Nachzahlung=back payment; die Mieterhöhung=rent increase; die Kündigung=notice
    das Übergabeprotokoll=handover report; die Hausordnung=house rulebook; die Mahnung=reminder
    das Guthaben=credit; die Rechnung=invoice; die Mietminderung=rent reduction"""
_GERMAN_FRAMES = """
    Wo ist @ #?|Where is the #?
    Ich habe @ # nicht verstanden.|I didn't understand the #.
    Tom will @ # sehen.|Tom wants to see the #.
    Kannst du mir @ # erklären?|Can you explain the # to me?
    Ich glaube, dass @ # zu hoch ist.|I think that the # is too high."""


def training_examples(part: str) -> list[Example]:
    """300 pairs: each of 20 terms in 15 sentences."""
    draw, frames = random.Random(part), _lines(_TRAINING_FRAMES)
    return [
        _filled(frame, term, "pt")
        for term in _terms(_TERMS[part])
        for frame in draw.sample(frames, _FRAMES_A_TERM)
    ]


def new_examples(part: str) -> list[Example]:
    """Each term in six sentences of other shapes."""
    terms = _terms(_TERMS[part])
    return [_filled(frame, term, "pt") for term in terms for frame in _lines(_NEW_FRAMES[part])]


def german_examples() -> list[Example]:
    terms = _terms(_GERMAN_TERMS)
    return [_filled(frame, term, "de") for term in terms for frame in _lines(_GERMAN_FRAMES)]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


def _terms(text: str) -> list[str]:
    return [term for line in _lines(text) for term in line.split("; ")]


def _filled(frame: str, term: str, language: str) -> Example:
    foreign, english = term.split("=")
    article, foreign = foreign.split(" ", 1)
    one, other = frame.split("|")
    one = one.replace("@", article).replace("#", foreign)
    sentence = {language: one[0].upper() + one[1:], "en": other.replace("#", english)}
    return Example(sentence, {language: foreign, "en": english})
