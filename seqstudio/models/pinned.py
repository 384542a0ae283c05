"""The pretrained networks and example texts: each file's place, size, checksum and terms."""

from collections.abc import Mapping

from seqstudio.models.checkpoint import Checkpoint
from seqstudio.models.downloads import HubFile, WebFile

VGG16 = HubFile(
    title="VGG16",
    repository="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    file="model.safetensors",
    size=553_432_986,
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    terms="BSD 3-Clause licence, from Hugging Face",
)
CHRONOS = HubFile(
    title="Chronos-2",
    repository="amazon/chronos-2",
    revision="915ec4364a8c2ad819c5cbfaf17fb092943969b0",
    file="model.safetensors",
    size=477_930_472,
    sha256="ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
    terms="Apache 2.0 licence, from Hugging Face",
)


def _apache_files(
    title: str, repository: str, revision: str, files: Mapping[str, tuple[int, str]]
) -> tuple[HubFile, ...]:
    """`files` gives each one's size and SHA-256, the weights first."""
    terms = "Apache 2.0 licence, from Hugging Face"
    shared = {"title": title, "repository": repository, "revision": revision, "terms": terms}
    return tuple(
        HubFile(file=file, size=size, sha256=sha256, **shared)
        for file, (size, sha256) in files.items()
    )


def _smolvlm(files: tuple[HubFile, ...], **text: int) -> Checkpoint:
    """A SmolVLM with what matters of its config.json, in which only `text` differs."""
    vision = {"hidden_size": 768, "num_attention_heads": 12, "image_size": 512, "patch_size": 16}
    shared = {"vocab_size": 49_280, "rms_norm_eps": 1e-5, "rope_theta": 100_000}
    config = {"vision_config": vision, "text_config": shared | text, "scale_factor": 4}
    return Checkpoint(name=files[0].title, config=config, downloads=files)


_T5_PIECES = 791_656, "d60acb128cf7b7f2536e8f38a5b18a05535c9e14c7a355904270e15b0945ea86"
_SMOLVLM_TOKENS = 3_548_256, "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a"
SMOLVLM = _apache_files(
    "SmolVLM",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    {
        "model.safetensors": (
            513_028_808,
            "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
        ),
        "tokenizer.json": _SMOLVLM_TOKENS,
    },
)
SMOLVLM_500M = _apache_files(
    "SmolVLM 500M",
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "753c1752602b5e739af7a7fa6947a635051897a3",
    {
        "model.safetensors": (
            1_015_025_832,
            "d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
        ),
        "tokenizer.json": _SMOLVLM_TOKENS,
    },
)
SMOLVLM_CHECKPOINT = _smolvlm(
    SMOLVLM,
    hidden_size=576,
    intermediate_size=1536,
    num_hidden_layers=30,
    num_attention_heads=9,
    num_key_value_heads=3,
)
SMOLVLM_500M_CHECKPOINT = _smolvlm(
    SMOLVLM_500M,
    hidden_size=960,
    intermediate_size=2560,
    num_hidden_layers=32,
    num_attention_heads=15,
    num_key_value_heads=5,
)
T5_SMALL = _apache_files(
    "T5 small",
    "google-t5/t5-small",
    "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    {
        "model.safetensors": (
            242_043_056,
            "bd944e5f1b3ad9b70dd9d00010a517059e19265671076b8b0a4a58d9491842bc",
        ),
        "spiece.model": _T5_PIECES,
    },
)
FLAN_T5_BASE = _apache_files(
    "FLAN-T5 base",
    "google/flan-t5-base",
    "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    {
        "model.safetensors": (
            990_345_061,
            "1dfb70afdcedceb9f9fae2f9b68e004ad934361fb35b9b2bd50b45ea90790fc8",
        ),
        "spiece.model": _T5_PIECES,
    },
)
MINILM = _apache_files(
    "MiniLM",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "model.safetensors": (
            90_868_376,
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        ),
        "tokenizer.json": (
            466_247,
            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        ),
    },
)
SMOLLM2 = _apache_files(
    "SmolLM2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    {
        "model.safetensors": (
            269_060_552,
            "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        ),
        "tokenizer.json": (
            2_104_556,
            "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        ),
    },
)

_GITHUB = "https://raw.githubusercontent.com"
_BROWNLEE = f"{_GITHUB}/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f"
_KARPATHY = f"{_GITHUB}/karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e"
EXAMPLE_TEXTS = (
    (
        WebFile(
            title="Plato’s Republic",
            stem="republic",
            url=f"{_BROWNLEE}/republic.txt",
            size=1_214_385,
            sha256="fd025e38db153a7223aa0e6f1eb85076280784d13bcc4807bfa3b3f79858bed6",
            terms="public domain, from Project Gutenberg",
        ),
    ),
    (
        WebFile(
            title="Tiny Shakespeare",
            stem="tiny-shakespeare",
            url=f"{_KARPATHY}/data/tinyshakespeare/input.txt",
            size=1_115_394,
            sha256="86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
            terms="public domain, collected by Karpathy",
        ),
    ),
)
