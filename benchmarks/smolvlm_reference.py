"""`smolvlm` beside `transformers`, on the same pixels: their words and their time. Needs `peers`.

python benchmarks/smolvlm_reference.py --data FOLDER

The last two rows are the captions in tests/models/test_smolvlm.py.
"""

import time
from statistics import median

import torch
from harness import data_folder, print_header, print_row
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoTokenizer

from seqstudio.core.jobs import Monitor
from seqstudio.data.images import read_photo
from seqstudio.models.pinned import SMOLVLM
from seqstudio.models.smolvlm import SIDE, SmolVlm, to_pixels
from seqstudio.tasks.caption.prompted import STYLES
from seqstudio.tasks.caption.sample import sample_photo

QUESTION, REPOSITORY = STYLES["short"].question, SMOLVLM[0].repository


def main() -> None:
    photos = sorted((data_folder(__doc__) / "captioning/samples").iterdir())
    photos += [sample_photo(), sample_photo().with_name("flower.jpg")]
    network, tokenizer = SmolVlm(SMOLVLM, Monitor()), AutoTokenizer.from_pretrained(REPOSITORY)
    model = AutoModelForImageTextToText.from_pretrained(REPOSITORY, dtype=torch.float32)
    # What the library's processor writes for one tile.
    edge = "<fake_token_around_image>"
    prompt = f"<|im_start|>User:{edge}<global-img>{'<image>' * 64}{edge}{QUESTION}"
    inputs = tokenizer(f"{prompt}<end_of_utterance>\nAssistant:", return_tensors="pt")

    def ours(photo: Image) -> str:
        return list(network.answers(photo, QUESTION, Monitor()))[-1]

    def theirs(photo: Image) -> str:
        tile = torch.from_numpy(to_pixels(photo)).permute(2, 0, 1).contiguous()[None, None]
        [tokens] = model.generate(**inputs, pixel_values=tile, max_new_tokens=64, do_sample=False)
        written = tokens[inputs["input_ids"].shape[1] :]
        return tokenizer.decode(written, skip_special_tokens=True).strip()

    tiles = [read_photo(photo, SIDE) for photo in photos]
    times: dict[object, list[float]] = {ours: [], theirs: []}
    for caption in times:
        caption(tiles[0])
    print_header("Photo", "`transformers`", "Equal", "SeqStudio, s", "`transformers`, s")
    for photo, tile in zip(photos, tiles, strict=True):
        said = []
        for caption, took in times.items():
            began = time.perf_counter()
            said.append(caption(tile))
            took.append(time.perf_counter() - began)
        print_row(
            [photo.stem, said[1], said[0] == said[1], *(f"{t[-1]:.2f}" for t in times.values())]
        )
    print_row(["Median", "", "", *(f"{median(took):.2f}" for took in times.values())])


if __name__ == "__main__":
    main()
