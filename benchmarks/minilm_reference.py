"""MiniLM's int8 sentence vectors beside those of `transformers`. Needs the peers group.

python benchmarks/minilm_reference.py --data FOLDER
"""

import numpy as np
from harness import data_folder, lines_of, seconds

from seqstudio.core.jobs import Monitor
from seqstudio.models.loader import load
from seqstudio.models.shared import MINILM

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TESTED = ["A man is eating food.", "A man eats a piece of bread.", "The girl carries a baby, " * 80]


def main() -> None:
    folder, encoder = data_folder(__doc__) / "classification", load(MINILM, Monitor())
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(NAME),
        AutoModel.from_pretrained(NAME, use_kernels=False),
    )

    def reference(texts: list[str]) -> np.ndarray:
        means = []
        for start in range(0, len(texts), 32):
            batch = texts[start : start + 32]
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=256, return_tensors="pt"
            )
            with torch.inference_mode():
                means.append((model(**inputs)[0] * inputs["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(means)).numpy()

    tested = reference(TESTED)
    print(f"The cosines in the test: {tested[0] @ tested[1:].T}")
    texts = lines_of(folder / "sst2.dev.txt")[:448] + lines_of(folder / "imdb-test.csv")[1:65]
    texts, found = sorted(texts, key=len), []
    ours = seconds(lambda: found.append(encoder.vectors(texts, Monitor())))
    theirs = seconds(lambda: found.append(reference(texts)))
    cosines = (found[0] * found[1]).sum(axis=1)
    print(f"Cosine to the reference: mean {cosines.mean():.4f}, least {cosines.min():.4f}.")
    print(f"{len(texts)} texts take {ours:.1f} s against {theirs:.1f} s.")


if __name__ == "__main__":
    main()
