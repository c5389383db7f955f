"""The `gan` and `pool` sections of params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from evenscan.utils.config import BaseConfig

RESOLUTIONS = (7, 14, 28, 56, 112, 224)
"""The image sizes of progressive growing, in pixels. A `resolution_index` indexes this tuple."""

PER_RESOLUTION_FIELDS = ("images", "batch_sizes", "generator_widths", "critic_widths")

LayerWidths = Annotated[list[PositiveInt], Field(min_length=1)]


class GanConfig(BaseConfig):
    """The architecture and training of the GANs that generate synthetic images."""

    enabled: bool = Field(
        True, description="Train one GAN per class. If false, no arm may inject synthetic images."
    )
    network: Literal["progressive", "dense"] = Field(
        "progressive",
        description="GAN architecture: progressive (ProGAN), or dense (DARI's MLP, trained only at "
        "gan.size).",
    )
    size: Literal[7, 14, 28, 56, 112, 224] = Field(
        56,
        description="Final resolution in pixels. Progressive growing starts at 7 and doubles up "
        "to this size.",
    )
    images: list[PositiveInt] = Field(
        [2000, 3000, 5000, 20000, 20000, 20000],
        description="Training length at each resolution from 7 pixels up, in real images shown to "
        "the critic.",
    )
    tuning_images: int = Field(
        4000,
        ge=0,
        description="Length in images of each class's fine-tuning of a shared GAN. 0 trains each "
        "class from scratch.",
    )
    per_fold: bool = Field(
        False,
        description="Train separate GANs for each fold, on its whole training set instead of the "
        "reserved images.",
    )
    batch_sizes: list[Annotated[int, Field(ge=2)]] = Field(
        [8, 8, 8, 8, 8, 8], description="Batch size at each resolution from 7 pixels up."
    )
    generator_widths: list[LayerWidths] = Field(
        [[64], [48], [32], [16], [8], [8]],
        description="Channels of the generator's layers, input first, at each resolution from 7 "
        "pixels up.",
    )
    critic_widths: list[LayerWidths] = Field(
        [[64, 64], [64], [32], [16], [8], [8]],
        description="Channels of the critic's layers, input first, at each resolution from 7 "
        "pixels up.",
    )
    dense_widths: LayerWidths = Field(
        [256, 512, 1024],
        description="Hidden layer widths of the dense generator. The dense critic uses them in "
        "reverse order.",
    )
    critic_input_kernel: Literal[1, 3, 5, 7] = Field(
        1, description="Kernel size in pixels of the progressive critic's input convolution."
    )
    channels: Literal[1, 3] = Field(
        1, description="Output channels of the generator. 3 generates RGB, averaged to grayscale."
    )
    latent_size: int = Field(112, ge=1, description="Dimension of the generator's latent vector.")
    skips: bool = Field(
        True,
        description="Use output skip connections: each resolution adds detail to the upsampled "
        "previous image.",
    )
    sharpen: float = Field(
        4.0,
        ge=0,
        description="Strength of the unsharp mask on the progressive critic's input. 0 disables "
        "it.",
    )
    augment: float = Field(
        0.25,
        ge=0,
        le=2,
        description="Strength of DiffAugment (translation, brightness, contrast). 1 translates by "
        "up to 1/8 of the image.",
    )
    fade_in: float = Field(
        0.3,
        ge=0,
        le=1,
        description="Fraction of each resolution's training steps during which its layers fade in.",
    )
    average: float = Field(
        0.15,
        ge=0,
        le=1,
        description="EMA window of the saved generator weights, as a fraction of the steps at the "
        "current resolution.",
    )
    loss: Literal["non-saturating", "wgan-gp"] = Field(
        "non-saturating",
        description="Adversarial loss: non-saturating (with an R1 penalty) or wgan-gp.",
    )
    penalty: float = Field(0.05, ge=0, description="Weight of the critic's gradient penalty.")
    penalty_every: int = Field(
        8, ge=1, description="Interval of the gradient penalty, in critic steps."
    )
    critic_steps: int = Field(1, ge=1, description="Critic steps per generator step.")
    learning_rate: float = Field(
        0.02, gt=0, description="Adam learning rate of both networks, equalized across layers."
    )

    @property
    def resolution_count(self) -> int:
        """The number of resolutions from 7 pixels up to and including `size`."""
        return RESOLUTIONS.index(self.size) + 1

    @model_validator(mode="after")
    def _check_list_lengths(self) -> Self:
        for field_name in PER_RESOLUTION_FIELDS:
            entry_count = len(getattr(self, field_name))
            if entry_count < self.resolution_count:
                raise ValueError(
                    f"{field_name} needs {self.resolution_count} entries to reach size "
                    f"{self.size}, one per resolution, but has {entry_count}"
                )
        return self


class PoolConfig(BaseConfig):
    """The pools of synthetic images, and the evaluation of their generators."""

    images: int = Field(
        8000, ge=1, description="Total synthetic images in a pool, divided equally among classes."
    )
    feature_network: str = Field(
        "resnet50.a1_in1k",
        description="Pretrained timm model whose features give the generators' KID, precision and "
        "recall.",
    )
