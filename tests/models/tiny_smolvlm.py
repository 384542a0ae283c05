"""A tiny checkpoint with seeded weights, shaped like SmolVLM 2B where that differs from the 256M.

Its tile is 384 px with patches of 14, its heads are 72 wide, its weights are in shards of three
number types, and no width is a multiple of 32. Its embeddings are tied.
"""

import json
import string

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

LETTERS = [*string.ascii_letters, *":<>-.?", "Ġ", "Ċ"]
SPECIAL = ["<|im_start|>", "<fake_token_around_image>", "<image>", "<end_of_utterance>"]
VOCABULARY = len(LETTERS) + len(SPECIAL)
CONFIG = {
    "model_type": "idefics3",
    "scale_factor": 3,
    "tie_word_embeddings": True,
    "image_token_id": len(LETTERS) + SPECIAL.index("<image>"),
    "pad_token_id": 0,
    "vision_config": {
        "hidden_size": 144,
        "intermediate_size": 200,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": 384,
        "patch_size": 14,
        "layer_norm_eps": 0.05,
    },
    "text_config": {
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": 80,
        "intermediate_size": 104,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "rms_norm_eps": 0.02,
        "rope_theta": 273_768.0,
        "tie_word_embeddings": True,
    },
}
PREPROCESSOR = {
    "max_image_size": {"longest_edge": 384},
    "image_mean": [0.4, 0.5, 0.6],
    "image_std": [0.3, 0.4, 0.5],
}


def shapes():
    vision, text = "model.vision_model", "model.text_model"
    biased = {
        f"{vision}.embeddings.patch_embedding": (144, 3, 14, 14),
        f"{vision}.post_layernorm": (144,),
    }
    plain = {
        f"{vision}.embeddings.position_embedding": (729, 144),
        "model.connector.modality_projection.proj": (80, 9 * 144),
        f"{text}.embed_tokens": (VOCABULARY, 80),
        f"{text}.norm": (80,),
    }
    for number in range(2):
        layer = f"{vision}.encoder.layers.{number}"
        biased |= {f"{layer}.self_attn.{part}_proj": (144, 144) for part in ("q", "k", "v", "out")}
        biased |= {f"{layer}.layer_norm1": (144,), f"{layer}.layer_norm2": (144,)}
        biased |= {f"{layer}.mlp.fc1": (200, 144), f"{layer}.mlp.fc2": (144, 200)}
        layer = f"{text}.layers.{number}"
        attention = {"q": (128, 80), "k": (64, 80), "v": (64, 80), "o": (80, 128)}
        mlp = {"gate": (104, 80), "up": (104, 80), "down": (80, 104)}
        plain |= {f"{layer}.self_attn.{part}_proj": shape for part, shape in attention.items()}
        plain |= {f"{layer}.mlp.{part}_proj": shape for part, shape in mlp.items()}
        plain |= {f"{layer}.input_layernorm": (80,), f"{layer}.post_attention_layernorm": (80,)}
    weights = {f"{name}.weight": shape for name, shape in (biased | plain).items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in biased.items()}


def write_checkpoint(folder):
    folder.mkdir(parents=True)
    random, places = np.random.RandomState(0), {}
    for number, kind in enumerate((ml_dtypes.bfloat16, np.float16, np.float32)):
        shard, file = {}, f"model-0000{number + 1}-of-00003.safetensors"
        for name, shape in list(shapes().items())[number::3]:
            spread = 0.2 if len(shape) == 1 else 1.5 / np.prod(shape[1:]) ** 0.5
            is_gain = len(shape) == 1 and name.endswith("weight")
            shard[name], places[name] = random.normal(is_gain, spread, shape).astype(kind), file
        save_file(shard, folder / file, {"format": "pt"})
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(LETTERS)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(str(folder / "tokenizer.json"))
    index = {"metadata": {}, "weight_map": places}
    files = {
        "config": CONFIG,
        "preprocessor_config": PREPROCESSOR,
        "model.safetensors.index": index,
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder
