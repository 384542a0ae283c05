"""What a SmolVLM checkpoint's configs say of its network, with the defaults of `transformers`."""

from typing import Any, Literal, Self

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from seqstudio.models.checkpoint import Checkpoint, unusable

MODEL_TYPES = ("idefics3", "smolvlm")
MAX_IMAGE_TOKENS = 1024

# ONNX Runtime's rotary attention takes no other heads.
_HEAD_MULTIPLE = 16
# Measured on the 256M and the 500M: 8-bit weights with their scales, and a batch's activations.
_BYTES_PER_WEIGHT, _WORKING_BYTES = 1.3, 200_000_000

Colour = tuple[float, float, float]


def _at(*places: str) -> AliasChoices:
    """The places of a value in the config, the newest layout first."""
    return AliasChoices(*(AliasPath(*place.split(".")) for place in places))


class VisionConfig(BaseModel):
    """The SigLIP encoder."""

    hidden_size: PositiveInt = 1152
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 16
    image_size: PositiveInt = 224
    patch_size: PositiveInt = 32
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"

    @property
    def weights(self) -> int:
        width = self.hidden_size
        return self.num_hidden_layers * width * (4 * width + 2 * self.intermediate_size)


class TextConfig(BaseModel):
    """The Llama decoder."""

    model_type: Literal["llama"] = "llama"
    vocab_size: PositiveInt = 32_000
    hidden_size: PositiveInt = 4096
    intermediate_size: PositiveInt = 11_008
    num_hidden_layers: PositiveInt = 32
    num_attention_heads: PositiveInt = 32
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: PositiveFloat = 1e-6
    rope_theta: PositiveFloat = Field(
        default=10_000, validation_alias=_at("rope_parameters.rope_theta", "rope_theta")
    )
    rope_type: Literal["default"] = Field(
        default="default",
        validation_alias=_at(
            "rope_parameters.rope_type", "rope_scaling.rope_type", "rope_scaling.type"
        ),
    )
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    tie_word_embeddings: bool = False

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_width(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def weights(self) -> int:
        attention = 2 * (self.num_attention_heads + self.kv_heads) * self.head_width
        layers = self.num_hidden_layers * (attention + 3 * self.intermediate_size)
        return self.hidden_size * (layers + self.vocab_size)


class Preprocessor(BaseModel):
    """How a photo becomes pixels."""

    side: PositiveInt | None = Field(
        default=None, validation_alias=_at("max_image_size.longest_edge")
    )
    image_mean: Colour = (0.5, 0.5, 0.5)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.5, 0.5, 0.5)
    do_normalize: Literal[True] = True
    do_rescale: Literal[True] = True
    rescale_factor: PositiveFloat = 1 / 255


class SmolVlmConfig(BaseModel):
    """A checkpoint's config.json, with its preprocessor_config.json."""

    vision: VisionConfig = Field(validation_alias="vision_config")
    text: TextConfig = Field(validation_alias="text_config")
    preprocessor: Preprocessor
    scale_factor: PositiveInt = 2
    tie_word_embeddings: bool = False
    quantization_config: None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """A checkpoint's config, or a refusal that names what is not supported."""
        try:
            return cls.model_validate(
                {**checkpoint.config, "preprocessor": checkpoint.preprocessor}
            )
        except ValidationError as error:
            raise unusable(checkpoint.name, _cause(error.errors()[0])) from error

    @model_validator(mode="after")
    def _require_fit(self) -> Self:
        vision, text = self.vision, self.text
        if (
            vision.hidden_size % vision.num_attention_heads
            or text.num_attention_heads % text.kv_heads
            or text.head_width % _HEAD_MULTIPLE
            or self.patches_across % self.scale_factor
            or not 0 < self.image_tokens <= MAX_IMAGE_TOKENS
        ):
            raise ValueError
        return self

    @property
    def side(self) -> int:
        """The width of its one tile, in pixels."""
        return self.preprocessor.side or self.vision.image_size

    @property
    def patches_across(self) -> int:
        return self.side // self.vision.patch_size

    @property
    def image_tokens(self) -> int:
        return (self.patches_across // self.scale_factor) ** 2

    @property
    def parameters(self) -> int:
        """Roughly, without the table of embeddings, which stays on disk."""
        connector = self.scale_factor**2 * self.vision.hidden_size * self.text.hidden_size
        return self.vision.weights + connector + self.text.weights

    @property
    def cache_bytes_per_token(self) -> int:
        text = self.text
        return 8 * text.num_hidden_layers * text.kv_heads * text.head_width

    @property
    def memory(self) -> int:
        """The bytes that it holds when loaded, roughly."""
        return int(round(self.parameters * _BYTES_PER_WEIGHT + _WORKING_BYTES, -8))


def _cause(fault: Any) -> str:
    setting = ".".join(map(str, fault["loc"]))
    if not setting:
        return "its config gives heads or tiles of a size that SeqStudio cannot run"
    if fault["type"] == "missing":
        return f"its config has no {setting}"
    if setting == "quantization_config":
        return "its weights are quantised, and SeqStudio needs the original ones"
    return f"its {setting} is {str(fault['input'])[:60]}, which SeqStudio does not support"
