"""Write the tiny OPUS-MT model in this folder. It needs the `peers` group: PyTorch, transformers.

The model translates a few Spanish words into English, and after >>srp_Latn<< it copies them. An
unknown word comes out unknown. `scores.json` has the log-probabilities that transformers gives.
"""

import json
import random
from itertools import product
from pathlib import Path

import torch
from transformers import MarianConfig, MarianMTModel

HERE = Path(__file__).parent
SUBJECTS = {"Ana": "Anna", "Juan": "John", "<unk>": "<unk>"}
VERBS = {"compra": "buys", "vende": "sells", "quiere": "wants"}
NOUNS = {"pan": "bread", "leche": "milk", "vino": "wine"}
PROMPTS = ([], [">>eng<<"], [">>srp_Cyrl<<"], [">>srp_Latn<<"])


def pieces(words):
    return [piece for w in words for piece in (["▁", w] if w == "<unk>" else [f"▁{w}"])]


def examples():
    for prompt, who, does, what, end in product(PROMPTS, SUBJECTS, VERBS, NOUNS, ".?!"):
        source = [*pieces([who, does, what]), end, "</s>"]
        english = [*pieces([SUBJECTS[who], VERBS[does], NOUNS[what]]), end, "</s>"]
        yield [*prompt, *source], source if prompt == [">>srp_Latn<<"] else english


def main():
    random.seed(0)
    torch.manual_seed(0)
    pairs = list(examples())
    used = {token for pair in pairs for side in pair for token in side}
    letters = {letter for token in used if token.startswith("▁") for letter in token} | {","}
    tokens = ["</s>", "<unk>", *sorted((used | letters) - {"</s>", "<unk>"}), "<pad>"]
    numbers, pad = {token: number for number, token in enumerate(tokens)}, len(tokens) - 1
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = MarianConfig(
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
        vocab_size=len(tokens),
        d_model=16,
        activation_function="swish",
        scale_embedding=True,
        dropout=0.0,
        init_std=0.2,
        max_position_embeddings=16,
        pad_token_id=pad,
        decoder_start_token_id=pad,
    )
    model = MarianMTModel(config)

    def run(batch):
        inputs, labels = (
            torch.nn.utils.rnn.pad_sequence(
                [torch.tensor([numbers[token] for token in each]) for each in side], True, filler
            )
            for side, filler in zip(zip(*batch, strict=True), (pad, -100), strict=True)
        )
        return model(inputs, attention_mask=inputs != pad, labels=labels), labels

    optimizer = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], 0.01)
    for step in range(700):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / 700)
        optimizer.zero_grad()
        run(random.sample(pairs, 32))[0].loss.backward()
        optimizer.step()
        model.model.shared.weight.data[pad] = 0
    # As in a fine-tuned model, the row that decoding starts from is not quite zero.
    model.model.shared.weight.data[pad] = 0.05 * torch.randn(16)
    model.final_logits_bias[0] = 0.3 * torch.randn(len(tokens))
    model.final_logits_bias[0, pad] = -20
    state = model.half().state_dict()
    torch.save(state, HERE / "zip.bin")
    torch.save(state, HERE / "legacy.bin", _use_new_zipfile_serialization=False)
    model.float().eval()
    scores = []
    for source, _ in random.sample(pairs, 4):
        target = random.choice(pairs)[1]
        output, labels = run([(source, target)])
        chosen = output.logits.log_softmax(-1)[0, range(len(target)), labels[0]]
        scores.append([source, target, [round(each, 2) for each in chosen.tolist()]])
    for name, value in {"config": config.to_dict(), "vocab": numbers, "scores": scores}.items():
        (HERE / f"{name}.json").write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
