"""SmolVLM beside `transformers`, on the same pixels: their words and their time. Needs `peers`.

python benchmarks/smolvlm_reference.py --data FOLDER [--model M] [--only tiny|single|batch]

The tiny checkpoint's row, and the last two photos, are the values in tests/models/test_smolvlm.py.
The batch gives `transformers` the same one tile and the same threads, and leaves reading and
resizing the photos out of its time. SeqStudio's time has all of it, from the files to the doubts.
"""

import argparse
import runpy
import time
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from harness import lines_of, print_header, print_row, scratch_library, seconds
from PIL.Image import Image
from tokenizers import Tokenizer
from transformers import AutoModelForImageTextToText

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.data.images import read_photo
from seqstudio.models.answers import Prompt
from seqstudio.models.checkpoint import checkpoint_in
from seqstudio.models.loader import load
from seqstudio.models.registry import find_model
from seqstudio.models.smolvlm import SmolVlm
from seqstudio.models.smolvlm_config import MODEL_TYPES
from seqstudio.tasks.caption.prompted import STYLES
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest

SHORT = STYLES["short"].prompt("photo")


class Peer:
    """A checkpoint in `transformers`."""

    def __init__(self, source: str, tokenizer: Path, dtype: torch.dtype) -> None:
        self.model = AutoModelForImageTextToText.from_pretrained(source, dtype=dtype)
        self.tokenizer = Tokenizer.from_file(str(tokenizer))

    @torch.inference_mode()
    def generate(self, tiles: Sequence[np.ndarray], prompt: Prompt, **options: Any) -> Any:
        config, edge = self.model.config, "<fake_token_around_image>"
        count = (len(tiles[0]) // config.vision_config.patch_size // config.scale_factor) ** 2
        # What the library's processor writes for one tile.
        text = f"<|im_start|>User:{edge}<global-img>{'<image>' * count}{edge}{prompt.question}"
        text = f"{text}<end_of_utterance>\nAssistant: {prompt.opening}".rstrip()
        ids = torch.tensor([self.tokenizer.encode(text).ids] * len(tiles))
        pixels = torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2).contiguous()[:, None]
        end = self.tokenizer.token_to_id("<end_of_utterance>")
        output = self.model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            pixel_values=pixels.to(self.model.dtype),
            max_new_tokens=prompt.max_tokens,
            do_sample=False,
            eos_token_id=end,
            pad_token_id=end,
            return_dict_in_generate=True,
            **options,
        )
        written = self.tokenizer.decode_batch(output.sequences[:, ids.shape[1] :].tolist())
        return [(prompt.opening + each).strip() for each in written], output


def tiny(folder: Path) -> None:
    helpers = runpy.run_path(str(Path(__file__).parents[1] / "tests/models/tiny_smolvlm.py"))
    helpers["write_checkpoint"](folder)
    photo = read_photo(sample_photo(), 384).resize((384, 384), 1, reducing_gap=3)
    steps = helpers["PREPROCESSOR"]
    tile = (np.asarray(photo) / 255 - steps["image_mean"]) / steps["image_std"]
    peer, prompt = Peer(str(folder), folder / "tokenizer.json", torch.float32), Prompt("What?", 8)
    [text], output = peer.generate([tile], prompt, output_logits=True)
    network = SmolVlm(checkpoint_in(folder, MODEL_TYPES), Monitor())
    [own] = network.answer(network.encode([photo], Monitor()), prompt, _never, Monitor())
    print_header("Tiny checkpoint", "Text", "Probabilities")
    print_row(
        ["`transformers`", text, [round(float(x.softmax(-1).max()), 4) for x in output.logits]]
    )
    print_row(["SeqStudio, 8 bits", own.text, [round(p, 4) for _, p in own.tokens]])


def single(network: SmolVlm, peer: Peer, photos: Sequence[Path]) -> None:
    def ours(photo: Image) -> str:
        return network.answer(network.encode([photo], Monitor()), plain, _never, Monitor())[0].text

    def theirs(photo: Image) -> str:
        return peer.generate([network.pixels(photo)], plain)[0][0]

    plain = Prompt(SHORT.question, SHORT.max_tokens)
    tiles = [read_photo(photo, network.side) for photo in photos]
    times: dict[Any, list[float]] = {ours: [], theirs: []}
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


def batch(captioner: Any, peers: dict[str, Peer], photos: Sequence[Path]) -> None:
    def ours(paths: Sequence[Path]) -> None:
        captioner.predict(CaptionRequest(photos=tuple(paths)), Monitor())

    def theirs(peer: Peer, size: int) -> None:
        for start in range(0, len(tiles), size):
            peer.generate(tiles[start : start + size], SHORT)

    tiles = [captioner.network.pixels(read_photo(photo, captioner.side)) for photo in photos]
    ours(photos[:2])
    own = seconds(partial(ours, photos)) / len(photos)
    print_header(f"{len(photos)} photos", "Batch", "Seconds a photo", "SeqStudio is faster by")
    print_row(["SeqStudio", captioner.network.batch_size, f"{own:.3f}", ""])
    for (name, peer), size in product(peers.items(), (4, 16)):
        peer.generate(tiles[:size], Prompt(SHORT.question, 2, SHORT.opening))
        took = seconds(partial(theirs, peer, size)) / len(photos)
        print_row([f"`transformers`, {name}", size, f"{took:.3f}", f"{took / own:.2f}×"])


def _never(_index: int, _answer: object) -> bool:
    return False


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--model", default="smolvlm", help="a ready model, or a hub name")
    parser.add_argument("--only", choices=("tiny", "single", "batch"))
    parser.add_argument("--photos", type=int, default=32, help="in the batch")
    options = parser.parse_args()
    torch.set_num_threads(thread_count())
    if options.only in (None, "tiny"):
        tiny(scratch / "tiny")
    if options.only == "tiny":
        return
    folder, spec = options.data / "captioning", find_model(options.model, "caption")
    captioner = load(spec, Monitor())
    peer = partial(Peer, spec.files[0].repository, spec.files[-1].path)
    if options.only != "batch":
        photos = [*sorted((folder / "samples").iterdir()), sample_photo()]
        photos.append(sample_photo().with_name("flower.jpg"))
        single(captioner.network, peer(torch.float32), photos)
    if options.only != "single":
        names = lines_of(folder / "flickr8k.dev.txt")[: options.photos]
        peers = {"bfloat16": peer(torch.bfloat16), "float32": peer(torch.float32)}
        batch(captioner, peers, [folder / "images" / name for name in names])


if __name__ == "__main__":
    with scratch_library() as library:
        main(library)
