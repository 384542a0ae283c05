"""Mozilla's models on our graphs, with the real weights, beside Mozilla's own engine."""

import struct
from dataclasses import replace

import fxtranslate
import numpy as np
import pytest
import yaml
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.models.marian import OUTPUT, read_marian
from seqstudio.models.marian_engine import marian_engine, open_marian

SENTENCES = [
    "O cão está a dormir.",
    "Onde fica a estação?",
    "Não tenho tempo hoje, mas ligo amanhã.",
    "A minha irmã tem dois gatos.",
    "O governo anunciou novas medidas para reduzir o desemprego.",
    "Obrigado pela sua carta de segunda-feira.",
    "A água está muito fria.",
    "Precisamos de mais médicos no hospital.",
    "Ele comprou uma casa vermelha.",
    "A reunião foi cancelada por causa da chuva.",
]
HEBREW = str.maketrans("abcdefghijklmnopqrstuvwxyz", "אבגדהוזחטיךכלםמןנסעףפץצקרש")


@pytest.fixture(scope="module")
def files(mozilla_files):
    folder = mozilla_files["pt-en"]
    return next(folder.glob("model.*")), next(folder.glob("vocab.*"))


@pytest.fixture(scope="module")
def model(files):
    return read_marian(files[0])


@pytest.fixture(scope="module")
def engine(model, files):
    return marian_engine(model, [files[1].read_bytes()] * 2, ("pt", "en"))


def best(engine, sentences, beam=1):
    return [found[0].text for found in engine.decode(sentences, beam, Monitor())]


def agreeing(ours, theirs):
    return sum(one == other for one, other in zip(ours, theirs, strict=True))


def marian_file(weights, scales, **options):
    """The bytes of a model file, as Marian packs it."""
    sizes = {"dim-emb": 256, "enc-depth": 6, "dec-depth": 2, "transformer-heads": 8}
    text = yaml.safe_dump(sizes | {"transformer-dim-ffn": 1536} | options).encode() + b"\0"
    items = [("special:model.yml", 0x101, [len(text)], text)]
    for name, array in weights.items():
        if array.ndim == 1:
            items.append((name, 0x404, [1, len(array)], array.tobytes()))
            continue
        multiplier = np.float32(127 / np.abs(array).max())
        rounded = np.rint((array if "Wemb" in name else array.T) * multiplier).astype(np.int8)
        items.append((name, 0x4101, array.shape, rounded.tobytes() + multiplier.tobytes()))
    for name, scale in scales.items():
        name = "none" if name == OUTPUT else name
        items.append((f"{name}_QuantMultA", 0x404, [1, 1], np.float32(scale).tobytes()))
    parts = [struct.pack("<QQ", 1, len(items))]
    parts += [struct.pack("<4Q", len(n) + 1, kind, len(s), len(d)) for n, kind, s, d in items]
    parts += [name.encode() + b"\0" for name, *_ in items]
    parts += [np.array(shape, "<i4").tobytes() for _, _, shape, _ in items]
    return b"".join([*parts, struct.pack("<Q", 0), *(data for *_, data in items)])


def test_it_translates_as_mozillas_engine_does(engine, files):
    model, vocabulary = (file.read_bytes() for file in files)
    reference = fxtranslate.Translator(model, vocabulary, vocabulary)
    # Rounding to 8 bits tips a close choice of words either way.
    assert agreeing(best(engine, SENTENCES), map(reference.translate, SENTENCES)) >= 8


def test_float32_agrees_with_8_bits(engine, model, files):
    exact = marian_engine(
        replace(model, activation_scales={}), [files[1].read_bytes()] * 2, ("pt", "en")
    )
    assert agreeing(best(engine, SENTENCES), best(exact, SENTENCES)) >= 8


def test_a_batch_gives_what_each_sentence_gives_alone(engine):
    assert best(engine, SENTENCES * 3) == [best(engine, [each])[0] for each in SENTENCES] * 3


def test_a_beam_gives_alternatives_with_their_scores(engine):
    [found] = engine.decode([SENTENCES[2]], 4, Monitor())
    assert len({each.text for each in found}) == 4
    assert found[0].log_prob == pytest.approx(max(each.log_prob for each in found), abs=0.02)
    assert [word for word, _ in found[0].words] == [*found[0].text.split(), ""]


def test_nonsense_is_less_sure_than_a_sentence(engine):
    [[sense], [nonsense]] = engine.decode(
        [SENTENCES[1], "Fica trul onde a zemba plo."], 1, Monitor()
    )
    assert nonsense.log_prob < 2 * sense.log_prob


def test_attention_follows_the_words(engine):
    found = engine.attention(SENTENCES[8], "He bought a red house.", Monitor())
    partners = dict(
        zip(found.target, np.array(found.source)[np.argmax(found.weights, 1)], strict=True)
    )
    assert (partners["bought"], partners["red"]) == ("comprou", "vermelha.")


def test_it_knows_what_it_cannot_read(engine):
    assert engine.unseen("ação，m² 東") == ["²", "東"]


def test_a_stop_ends_it(engine):
    monitor = Monitor()
    monitor.stop()
    with pytest.raises(Cancelled):
        engine.decode(SENTENCES, 1, monitor)


def test_a_target_vocabulary_of_its_own_in_a_right_to_left_script(engine, model, files, write):
    """The real model, with its target's pieces shuffled and respelled in Hebrew letters."""
    shared = ModelProto.FromString(files[1].read_bytes())
    order = np.r_[0, 1, 2 + np.random.default_rng(0).permutation(len(shared.pieces) - 2)]
    own = ModelProto.FromString(files[1].read_bytes())
    for piece, old in zip(own.pieces[2:], order[2:], strict=True):
        piece.CopyFrom(shared.pieces[old])
        piece.piece = piece.piece.translate(HEBREW)
    weights = dict(model.weights)
    table, weights[f"{OUTPUT}_b"] = weights.pop("Wemb"), weights[f"{OUTPUT}_b"][order]
    weights |= {"encoder_Wemb": table, "decoder_Wemb": table[order]}
    file = write("model.bin", marian_file(weights, model.activation_scales))
    split = open_marian(file, [files[1], write("trg.spm", own.SerializeToString())], ("pt", "he"))
    expected = [text.translate(HEBREW) for text in best(engine, SENTENCES)]
    assert agreeing(best(split, SENTENCES), expected) >= 9


def test_letters_that_are_spelled_in_bytes_come_back_whole(model, files):
    vocabulary = ModelProto.FromString(files[1].read_bytes())
    vocabulary.trainer_spec.byte_fallback = True
    for number, piece in enumerate(vocabulary.pieces[-256:]):
        piece.piece, piece.type = f"<0x{number:02X}>", piece.BYTE
    vocabularies = [vocabulary.SerializeToString()] * 2
    chinese, portuguese = (marian_engine(model, vocabularies, (c, "en")) for c in ("zh", "pt"))
    assert (chinese.unseen("東京"), portuguese.unseen("東京")) == ([], ["東", "京"])
    [[found]] = chinese.decode(["東京"], 1, Monitor())
    assert "".join(word for word, _ in found.coverage) == "東京"


@pytest.mark.parametrize("size", [0, 10, 3000, 100_000, 17_000_000])
def test_a_file_that_is_cut_short_is_refused(files, write, size):
    with pytest.raises(ModelFileError, match="cut short"):
        read_marian(write("model.bin", files[0].read_bytes()[:size]))


def test_another_kind_of_network_is_refused(model, write):
    content = marian_file(model.weights, {}, **{"transformer-decoder-autoreg": "self-attention"})
    with pytest.raises(ModelFileError, match="self-attention"):
        read_marian(write("model.bin", content))


def test_a_vocabulary_that_does_not_fit_is_refused(model, files):
    shorter = ModelProto.FromString(files[1].read_bytes())
    del shorter.pieces[-5:]
    for content in (shorter.SerializeToString(), b"", b"words"):
        with pytest.raises(ModelFileError, match="vocabulary"):
            marian_engine(model, [content] * 2, ("pt", "en"))
