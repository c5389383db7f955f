"""The `classifier` section of params.yaml: architecture, optimizer and data augmentation."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from evenscan.models.dag_encoding import count_nodes
from evenscan.utils.config import BaseConfig

# The values of `classifier.network` that are implemented in this package and not in timm.
DL_CRC = "dl_crc"
DARKCOVIDNET = "darkcovidnet"
TOPOLOGY = "topology"
CUSTOM_NETWORK_NAMES = (DL_CRC, DARKCOVIDNET, TOPOLOGY)


class AugmentConfig(BaseConfig):
    """The strength of each random transformation of the training images."""

    rotation_degrees: float = Field(
        7.0, ge=0, le=180, description="Maximum rotation in either direction, in degrees."
    )
    shift: float = Field(
        0.05, ge=0, le=0.5, description="Maximum translation, as a fraction of the image size."
    )
    zoom: float = Field(
        0.1, ge=0, lt=1, description="Maximum relative change of scale: 0.1 gives 0.9 to 1.1."
    )
    shear_degrees: float = Field(
        0.0, ge=0, le=45, description="Maximum shear in either direction, in degrees."
    )
    tone: float = Field(
        0.1,
        ge=0,
        lt=1,
        description="Maximum relative change of contrast. Brightness shifts by up to half of this "
        "value.",
    )
    until: float = Field(
        1.0,
        gt=0,
        le=1,
        description="Fraction of a training run after which rotation, shift, zoom, shear and tone "
        "are disabled.",
    )
    frame: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Probability that a training image's border is replaced with that of another "
        "image.",
    )


class TopologyConfig(BaseConfig):
    """The architecture of `DagNetwork`."""

    blocks: list[str] = Field(
        ["100101"] * 3,
        min_length=1,
        description="One bit string per block: the upper triangle of its adjacency matrix, row by "
        "row.",
    )
    widths: list[PositiveInt] = Field(
        [32, 64, 128], description="Output channels of the convolutions, one value per block."
    )
    kept: list[PositiveInt] | None = Field(
        None,
        description="Output channels of each layer, as train.cut leaves them. Overrides widths "
        "unless null.",
    )

    @model_validator(mode="after")
    def _check_list_lengths(self) -> Self:
        node_count = sum(count_nodes(encoding) for encoding in self.blocks)
        layer_count = 1 + node_count
        if len(self.widths) != len(self.blocks):
            raise ValueError(
                f"widths has {len(self.widths)} entries but blocks has {len(self.blocks)}; "
                "the lengths must be equal"
            )
        if self.kept and len(self.kept) != layer_count:
            raise ValueError(
                f"kept has {len(self.kept)} entries but the network has {layer_count} layers "
                f"(the stem and {node_count} nodes); give one width per layer"
            )
        return self


class ClassifierConfig(BaseConfig):
    """The architecture of a classifier and the hyperparameters of its training."""

    network: str = Field(
        "resnetv2_50",
        description="Architecture: any timm model name, or dl_crc, darkcovidnet or topology.",
    )
    weights: str = Field(
        "imagenet",
        description="Initial weights: imagenet, a timm tag such as tv_in1k, the path of a weights "
        "file, or random.",
    )
    frozen_groups: int = Field(
        2,
        ge=0,
        description="Number of leading layer groups that are frozen, unless weights is random. A "
        "ResNet has five: the stem and four stages.",
    )
    head: list[PositiveInt] = Field(
        [], description="Widths of additional fully connected layers before the output layer."
    )
    activation: Literal["elu", "relu", "selu", "sigmoid", "tanh"] = Field(
        "elu",
        description="Activation function of the dl_crc network: elu, relu, selu, sigmoid or tanh.",
    )
    whiten: int = Field(
        0,
        ge=0,
        le=1024,
        description="Number of principal components that ZCA whitening equalizes; 0 disables "
        "whitening.",
    )
    optimiser: Literal["adam", "sgd", "rmsprop", "adadelta", "nadam", "adagrad"] = Field(
        "adam",
        description="Optimizer: adam, sgd (momentum 0.9), rmsprop, adadelta, nadam or adagrad.",
    )
    batch_size: int = Field(32, ge=2, description="Number of images per training step.")
    learning_rate: float = Field(
        1e-3, gt=0, description="Peak learning rate, unless the hyperparameter search sets it."
    )
    schedule: Literal["one-cycle", "constant"] = Field(
        "one-cycle",
        description="Learning-rate schedule: one-cycle (linear warm-up, then linear decay) or "
        "constant.",
    )
    weight_decay: float = Field(
        0.01,
        ge=0,
        description="Weight decay: decoupled for adam and nadam, an L2 penalty for the other "
        "optimizers.",
    )
    dropout: float = Field(
        0.17,
        ge=0,
        lt=1,
        description="Dropout probability before the output layer, unless the hyperparameter search "
        "sets it.",
    )
    augment: AugmentConfig = Field(
        AugmentConfig(), description="Data augmentation of the training images."
    )
    topology: TopologyConfig = Field(
        TopologyConfig(), description="Architecture used when classifier.network is topology."
    )

    @model_validator(mode="after")
    def _check_custom_network_has_random_weights(self) -> Self:
        if self.network in CUSTOM_NETWORK_NAMES and self.weights != "random":
            raise ValueError(
                f"weights is {self.weights!r}, but network {self.network!r} has no pretrained "
                "weights. Set weights to random"
            )
        return self
