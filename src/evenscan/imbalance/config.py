"""The `balance` section of params.yaml: class-imbalance methods, which can be combined."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from evenscan.utils.config import BaseConfig


class BalanceConfig(BaseConfig):
    """The class-imbalance methods, applied in order: injection, resampling, loss correction."""

    siir: float = Field(
        0.2,
        ge=0,
        lt=1,
        description="Synthetic image injection ratio: the synthetic fraction of the training set, "
        "unless searched.",
    )
    even_shares: bool = Field(
        True,
        description="Give every class the synthetic fraction siir, so that GAN artifacts do not "
        "reveal the class.",
    )
    class_factors: dict[str, NonNegativeFloat] = Field(
        {},
        description="Multiplier of each class's injection weight (the paper's `a`); 1 for unlisted "
        "classes.",
    )
    dari: float = Field(
        0.0,
        ge=0,
        description="DARI: synthetic images added per real image of each class that is rarer than "
        "dari_below.",
    )
    dari_below: float = Field(
        0.1,
        gt=0,
        le=1,
        description="DARI applies to classes with less than this fraction of the real training "
        "images.",
    )
    sampling: Literal["natural", "over", "under"] = Field(
        "natural",
        description="Resampling: natural (none), over (repeat rare classes' images) or under (drop "
        "common classes').",
    )
    ratio: float = Field(
        1.0,
        ge=1,
        description="Maximum size ratio of the largest class to the smallest after over- or "
        "undersampling.",
    )
    loss: Literal["plain", "weighted", "adjusted"] = Field(
        "plain",
        description="Loss: plain (cross-entropy), weighted (class weights) or adjusted (logit "
        "adjustment).",
    )

    @property
    def is_injection_enabled(self) -> bool:
        """Whether synthetic images are added to the training set."""
        return self.siir > 0 or self.dari > 0

    def describe_methods(self) -> str:
        """Return the enabled methods as display text, such as "20% synthetic, class weights"."""
        descriptions = []
        if self.siir:
            suffix = "" if self.even_shares else " as published"
            descriptions.append(f"{self.siir:.0%} synthetic{suffix}")
        if self.dari:
            descriptions.append(f"DARI at {self.dari:.0%}")

        if self.sampling == "over" and self.ratio == 1:
            descriptions.append("oversampling")
        elif self.sampling == "over":
            descriptions.append(f"oversampling to 1:{self.ratio:g}")
        elif self.sampling == "under":
            descriptions.append(f"undersampling at 1:{self.ratio:g}")

        if self.loss == "weighted":
            descriptions.append("class weights")
        elif self.loss == "adjusted":
            descriptions.append("logit adjustment")
        return ", ".join(descriptions) or "none"
