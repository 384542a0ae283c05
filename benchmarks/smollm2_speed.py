"""smollm2 beside `transformers`, both greedy. Needs the peers group.

python benchmarks/smollm2_speed.py
"""

from contextlib import closing

from harness import print_header, print_row, scratch_library, warm_seconds

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.smollm2 import SmolLM2

NAME, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 80
SEED = "The old lighthouse keeper had not spoken to anyone for three winters when"


def main() -> None:
    model = SmolLM2()
    request = GenerateRequest(seed=SEED, length=TOKENS, temperature=0)

    def first_token() -> None:
        with closing(model.pieces(request.model_copy(update={"length": 1}), Monitor())) as own:
            next(own)

    with scratch_library():
        first = warm_seconds(first_token)
        ours = warm_seconds(lambda: model.predict(request, Monitor()), 3)
    from transformers import AutoModelForCausalLM, AutoTokenizer

    inputs = AutoTokenizer.from_pretrained(NAME)(SEED, return_tensors="pt")
    peer = AutoModelForCausalLM.from_pretrained(NAME, dtype="float32", use_kernels=False)
    limits = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
    theirs = warm_seconds(lambda: peer.generate(**inputs, do_sample=False, **limits), 1)
    print_header("Tokens/s", "`transformers`", "Speed-up", "First token")
    speeds = (f"{TOKENS / took:.0f}" for took in (ours, theirs))
    print_row([*speeds, f"{theirs / ours:.1f}×", f"{1000 * first:.0f} ms"])


if __name__ == "__main__":
    main()
