"""Importing OPUS-MT and Argos packages, made from the tiny model that opus_mt/write.py trained."""

import io
import json
import os
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from seqstudio.core.errors import MissingSettingsError, ModelFileError, UserError
from seqstudio.core.jobs import Cancelled, Monitor, Phase
from seqstudio.data.translator_files import distinct_packages, is_translator_package
from seqstudio.models import store
from seqstudio.models.ctranslate import Runtime, read_vocabulary
from seqstudio.models.subwords import GAP
from seqstudio.models.torch_checkpoint import torch_weights_in
from seqstudio.tasks.translate.importers.importing import imported_engine
from seqstudio.tasks.translate.routes import find_route
from seqstudio.training.sharing import export_model, import_model

TINY = Path(__file__).parent / "opus_mt"
TOKENS = list(json.loads((TINY / "vocab.json").read_text("utf-8")))
WORDS = [token[1:] for token in TOKENS if token[1:].isalpha()]
WEIGHTS = torch_weights_in((TINY / "zip.bin").read_bytes())
SPANISH, ENGLISH = "Juan vende leche?", "John sells milk?"
DECODER = "models:\n  - opus.npz\nvocabs:\n  - {0}\n  - {0}\nbeam-size: 6\nrelative-paths: true\n"


@pytest.fixture(scope="module")
def pieces():
    """A SentencePiece file in which each of the model's words is one piece."""
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(word + end for word in WORDS for end in ".,?!"),
        model_writer=file,
        model_type="bpe",
        vocab_size=200,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    return file.getvalue()


@pytest.fixture
def hub_folder(tmp_path, pieces):
    folder = tmp_path / "opus-mt-es-en"
    folder.mkdir()
    for name in ("config.json", "vocab.json"):
        shutil.copy(TINY / name, folder)
    shutil.copy(TINY / "legacy.bin", folder / "pytorch_model.bin")
    for side in ("source", "target"):
        (folder / f"{side}.spm").write_bytes(pieces)
    return folder


def translate(text, model):
    return find_route(model=model).open(4, {}, Monitor()).translate(text, Monitor())


def marian_npz():
    """The same weights under Marian's names, without the <pad> that transformers adds."""
    names = {
        r"model\.(\w+)\.layers\.0\.": r"\1_l1_",
        "self_attn": "self",
        "encoder_attn": "context",
        r"\.(.)(ut)?_proj\.weight": r"_W\1",
        r"\.(.)(ut)?_proj\.bias": r"_b\1",
        r"fc(.)\.weight": r"ffn_W\1",
        r"fc(.)\.bias": r"ffn_b\1",
        "final_layer_norm": "ffn_ffn_ln",
        "_layer_norm": "_Wo_ln",
        r"_ln\.weight": "_ln_scale",
        r"_ln\.bias": "_ln_bias",
    }
    arrays = {"Wemb": WEIGHTS["model.shared.weight"][:-1]}
    arrays["decoder_ff_logit_out_b"] = WEIGHTS["final_logits_bias"][:, :-1]
    for name, array in WEIGHTS.items():
        if ".layers." in name:
            own = name
            for pattern, replacement in names.items():
                own = re.sub(pattern, replacement, own)
            arrays[own] = array.T if array.ndim == 2 else array[None]
    options = {"ffn-activation": "swish", "preprocess": "", "postprocess": "dan", "heads": 2}
    options |= {"postprocess-emb": "d", "decoder-autoreg": "self-attention"}
    options |= {"no-projection": False, "guided-alignment-layer": "last"}
    config = {f"transformer-{key}": value for key, value in options.items()}
    config |= {"type": "transformer", "enc-depth": 1, "dec-depth": 1}
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    arrays["special:model.yml"] = np.frombuffer(yaml.dump(config).encode() + b"\0", np.int8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def as_yaml(tokens):
    return yaml.dump({token: number for number, token in enumerate(tokens)})


def write_zip(file, content):
    with zipfile.ZipFile(file, "w") as zipped:
        for name, data in content.items():
            zipped.writestr(name, data)
    return file


@pytest.fixture
def original(pieces):
    """The files in one of OPUS-MT's own zips."""
    return {
        "README.md": "* source language(s): spa\n* target language(s): eng srp_Latn srp_Cyrl\n",
        "decoder.yml": DECODER.format("opus.vocab.yml"),
        "opus.npz": marian_npz(),
        "opus.vocab.yml": as_yaml(TOKENS[:-1]),
        "source.spm": pieces,
        "target.spm": pieces,
    }


@pytest.mark.parametrize("kind", ["legacy", "zip", "safetensors"])
def test_a_hub_folder_scores_as_in_transformers(hub_folder, kind, monitor):
    if kind == "safetensors":
        kept = {name: array for name, array in WEIGHTS.items() if "embed_" not in name}
        save_file(kept, hub_folder / "model.safetensors")
        (hub_folder / "pytorch_model.bin").write_text("version https://git-lfs.github.com/spec/v1")
    else:
        shutil.copy(TINY / f"{kind}.bin", hub_folder / "pytorch_model.bin")
    assert import_model(hub_folder, str, monitor) == "opus-mt-es-en"
    assert translate(SPANISH, "opus-mt-es-en") == ENGLISH
    runtime = Runtime(store.find("opus-mt-es-en").folder)
    for source, target, expected in json.loads((TINY / "scores.json").read_text("utf-8")):
        [found] = runtime.token_log_probs([source[:-1]], [target[:-1]])
        assert found == pytest.approx(expected, abs=0.25)


def test_the_hubs_cache_is_read_through_its_links(hub_folder, tmp_path, monitor):
    cache = tmp_path / "models--Helsinki-NLP--opus-mt-tc-big-es-en"
    for folder in ("refs", "snapshots/abc", "snapshots/older"):
        (cache / folder).mkdir(parents=True)
    (cache / "refs/main").write_text("abc")
    for file in hub_folder.rename(cache / "blobs").iterdir():
        (cache / "snapshots/abc" / file.name).symlink_to(f"../../blobs/{file.name}")
    chosen = distinct_packages(sorted((cache / "snapshots/abc").iterdir()))
    for path in (cache, cache / "snapshots/abc", *chosen):
        assert is_translator_package(path)
        assert import_model(path, str, monitor) == "opus-mt-tc-big-es-en"
        store.remove("opus-mt-tc-big-es-en")
    assert len(chosen) == 1


def test_separate_vocabularies_each_number_their_own_side(hub_folder, monitor):
    order = np.arange(len(TOKENS))[::-1]
    weights = {k: v for k, v in WEIGHTS.items() if "shared" not in k and "lm_head" not in k}
    weights["model.encoder.embed_tokens.weight"] = WEIGHTS["model.shared.weight"][order]
    save_file(weights, hub_folder / "model.safetensors")
    (hub_folder / "vocab.json").rename(hub_folder / "target_vocab.json")
    (hub_folder / "vocab.json").write_text(json.dumps({TOKENS[k]: n for n, k in enumerate(order)}))
    assert translate(SPANISH, import_model(hub_folder, str, monitor)) == ENGLISH


def test_an_upload_with_only_the_targets_vocabulary_gets_the_sources(hub_folder, pieces, monitor):
    model = ModelProto.FromString(pieces)
    target = [*(each.piece for each in model.pieces), "<pad>"]
    source = [*target[:3], *reversed(target[3:-1]), "<pad>"]
    for each, piece in zip(model.pieces, source, strict=False):
        each.piece = piece
    (hub_folder / "source.spm").write_bytes(model.SerializeToString())
    (hub_folder / "vocab.json").write_text(json.dumps({t: n for n, t in enumerate(target)}))
    weights = {name: array for name, array in WEIGHTS.items() if ".layers." in name}
    weights["model.shared.weight"] = np.resize(WEIGHTS["model.shared.weight"], (len(target), 16))
    save_file(weights, hub_folder / "model.safetensors")
    folder = store.find(import_model(hub_folder, str, monitor)).folder
    assert [read_vocabulary(folder, side) for side in ("source", "target")] == [source, target]


def test_normalised_marks_reach_the_model_and_an_unknown_word_is_not_invented(hub_folder, monitor):
    engine = imported_engine(store.find(import_model(hub_folder, str, monitor)))
    assert engine.unseen("Ａna，？！。\u200c²") == ["²"]
    sentences = ["Ana compra pan！", "Zx compra pan。", "Zx Xz compra pan."]
    first, named, unclear = (best for best, *_ in engine.decode(sentences, 2, monitor))
    assert (first.text, named.text) == ("Anna buys bread!", "Zx buys bread.")
    assert GAP in unclear.text
    assert -0.05 < first.log_prob < 0


def test_a_language_with_several_tokens_is_asked_about(hub_folder, monitor, home):
    with pytest.raises(MissingSettingsError, match="srp_Cyrl, srp_Latn") as asked:
        import_model(hub_folder, str, monitor, {"target_language": "Serbian"})
    assert list(asked.value.prompts) == ["target_language"]
    with pytest.raises(MissingSettingsError, match="does not have French"):
        import_model(hub_folder, str, monitor, {"target_language": "fr"})
    assert list(home.glob("models/*")) == []
    import_model(hub_folder, str, monitor)
    name = import_model(hub_folder, str, monitor, {"target_language": "sr-Latn"})
    assert (name, translate(SPANISH, name)) == ("opus-mt-es-en-es-sr", SPANISH)


def test_a_group_of_languages_is_not_taken_for_one(hub_folder, monitor):
    (hub_folder / "tokenizer_config.json").write_text('{"source_lang":"roa","target_lang":"eng"}')
    with pytest.raises(MissingSettingsError) as asked:
        import_model(hub_folder.rename(hub_folder.with_name("opus-mt-roa-en")), str, monitor)
    assert list(asked.value.prompts) == ["source_language"]


@pytest.mark.parametrize(
    ("tokens", "start", "expected"),
    [
        (("__en__", "__es__"), "</s>", [["__es__"], ["</s>"], ["__en__"]]),
        (("eng_Latn", "spa_Latn"), "</s>", [["spa_Latn"], ["</s>"], ["eng_Latn"]]),
        (("en_XX", "es_XX"), "</s>", [["es_XX"], ["</s>"], ["en_XX"]]),
        (("en_XX", "es_XX"), None, [[], ["</s>", "es_XX"], ["en_XX"]]),
        (("<2en>", "<2es>"), "<unk>", [["<2en>"], ["</s>"], []]),
    ],
    ids=["M2M-100", "NLLB", "mBART-50", "mBART-25", "MADLAD"],
)
def test_each_family_gets_the_tokens_that_its_tokenizer_adds(hub_folder, tokens, start, expected):
    folder = store.find(import_model(hub_folder, str, Monitor())).folder
    renamed = {">>eng<<": tokens[0], ">>srp_Latn<<": tokens[1], ">>srp_Cyrl<<": "other"}
    vocabulary = [renamed.get(token, token) for token in read_vocabulary(folder, "source")]
    (folder / "shared_vocabulary.json").write_text(json.dumps(vocabulary))
    config = json.loads((folder / "config.json").read_text())
    config |= {"decoder_start_token": start, "add_source_eos": False}
    (folder / "config.json").write_text(json.dumps(config))
    model = store.find(import_model(folder, lambda _: "converted", Monitor()))
    keys = ("source_prefix", "source_suffix", "target_prefix")
    assert [model.card().settings[key] for key in keys] == expected
    [[best]] = imported_engine(model).decode([SPANISH], 1, Monitor())
    assert tokens[0] not in best.text


@pytest.mark.parametrize("vocabulary", ["opus.vocab.yml", "opus.src.vocab"])
def test_the_original_zip_imports(original, vocabulary, tmp_path, monitor):
    original["decoder.yml"] = DECODER.format(f"/scratch/project/{vocabulary}")
    original["opus.vocab.yml"] = f"---\n# Escaped, as in \\u2581.\n{original['opus.vocab.yml']}"
    original["opus.src.vocab"] = "\r\n".join(TOKENS[:-1])
    file = write_zip(tmp_path / "opus-2020-07-04.zip", original)
    assert is_translator_package(file)
    with pytest.raises(MissingSettingsError, match="which languages"):
        import_model(file, str, monitor)
    assert import_model(file, str, monitor, {"target_language": "en"}) == "opus-mt-es-en"
    assert translate(SPANISH, "opus-mt-es-en") == ENGLISH


def test_bpe_packages_translate_from_opus_and_from_argos(original, tmp_path, monitor):
    merges = [(w[:n], w[n] + "</w>" * (not w[n + 1 :])) for w in WORDS for n in range(1, len(w))]
    codes = "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges)
    original = {name: data for name, data in original.items() if not name.endswith(".spm")}
    original["opus.vocab.yml"] = as_yaml(
        token[1:] or "@-@" if "▁" in token else token for token in TOKENS[:-1]
    )
    original |= {
        "README.md": "(https://example.org/OPUS-MT-models/es-en/x.zip)",
        "source.bpe": codes,
    }
    name = import_model(write_zip(tmp_path / "opus.zip", original), str, monitor)
    assert translate(SPANISH, name) == ENGLISH

    content = {f"es_en/model/{f.name}": f.read_bytes() for f in store.find(name).folder.iterdir()}
    del content["es_en/model/source.bpe"]
    content["es_en/bpe.model"] = codes.replace("\n", "\r\n")
    content["es_en/metadata.json"] = '{"from_code": "es", "to_code": "en"}'
    assert (
        import_model(write_zip(tmp_path / "a.argosmodel", content), str, monitor) == "argos-es-en"
    )
    export_model("argos-es-en", tmp_path / "a.seqmodel", monitor)
    import_model(tmp_path / "a.seqmodel", lambda _: "copy", monitor)
    assert translate("Ana quiere vino！", "copy") == "Anna wants wine!"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoder.yml": DECODER.format("../secret.yml")}, "outside its own folder"),
        ({"decoder.yml": DECODER.format("other.yml")}, "lacks its other.yml"),
        ({"decoder.yml": "models: ["}, "decoder.yml is damaged"),
        ({"opus.npz": marian_npz()[:9000]}, "opus.npz is damaged"),
        ({"opus.vocab.yml": as_yaml(TOKENS[:20])}, "do not fit"),
        ({"../evil": "x"}, "outside its own folder"),
    ],
)
def test_unfit_originals_are_refused(original, tmp_path, home, change, message):
    with pytest.raises(UserError, match=message):
        file = write_zip(tmp_path / "opus.zip", original | change)
        import_model(file, str, Monitor(), {"target_language": "en"})
    assert list(home.glob("models/*")) == []


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("pytorch_model.bin", lambda old: old[:-100], "cut short"),
        ("pytorch_model.bin", lambda _: b"version https://git-lfs.github.com/spec/v1", "LFS"),
        ("pytorch_model.bin", None, "lacks its model.safetensors"),
        ("model.safetensors", lambda _: b"x" * 30_000, "model.safetensors is damaged"),
        ("vocab.json", None, "lacks its vocab.json"),
        ("vocab.json", lambda old: old[:200], "vocab.json is damaged"),
        ("vocab.json", lambda _: b'{"</s>": 0, "<unk>": 1}', "belongs to another model"),
        ("vocab.json", lambda old: old.replace("▁".encode(), "▁x".encode()), "another model"),
        ("target.spm", None, "no SentencePiece"),
        ("config.json", lambda old: old.replace(b'r_layers": 1', b'r_layers": 2'), "do not fit"),
        ("config.json", lambda old: old.replace(b'"marian"', b'"m2m_100"'), "CTranslate2 version"),
    ],
)
def test_unfit_hub_folders_are_refused(hub_folder, home, name, change, message):
    file = hub_folder / name
    if change:
        file.write_bytes(change(file.read_bytes() if file.exists() else b""))
    else:
        file.unlink()
    with pytest.raises(UserError, match=message):
        import_model(hub_folder, str, Monitor())
    assert list(home.glob("models/*")) == []


def test_weights_past_the_limit_are_refused_unread(hub_folder):
    os.truncate(hub_folder / "pytorch_model.bin", 4_100_000_000)
    with pytest.raises(UserError, match="limit of 4 GB"):
        import_model(hub_folder, str, Monitor())


def test_a_stopped_conversion_leaves_nothing(hub_folder, home, recorder):
    monitor = recorder(lambda own, event: event == Phase("Converting the model") and own.stop())
    with pytest.raises(Cancelled):
        import_model(hub_folder, str, monitor)
    assert list(home.glob("models/*")) == []


def test_a_pickles_code_is_never_run(hub_folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = pickle.dumps({"weight": MakesAFolder()}, 2)
    write_zip(hub_folder / "pytorch_model.bin", {"archive/data.pkl": content})
    with pytest.raises(UserError, match="more than weights"):
        import_model(hub_folder, str, Monitor())
    assert not (tmp_path / "ran").exists()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(["zip.bin", "legacy.bin"]), st.floats(0, 0.999))
def test_a_checkpoint_cut_anywhere_is_refused(name, share):
    content = (TINY / name).read_bytes()
    with pytest.raises(ModelFileError):
        torch_weights_in(content[: int(share * len(content))])
