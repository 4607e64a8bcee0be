"""The three-block network of Multi-Speed Transformers (Dentamaro et al.), as casecast interprets them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from casecast.models.neural.three_blocks import ThreeBlocks

if TYPE_CHECKING:
    from torch import nn


@dataclass(kw_only=True)
class MultiSpeed(ThreeBlocks):
    """Each block is two transformer branches, concatenated: one sees single events, the other three at a time.

    An interpretation of Dentamaro et al.'s Multi-Speed Transformer. Its settings are those of `ThreeBlocks`.
    """

    name = "multispeed"

    def block(self) -> "type[nn.Module]":
        from casecast.models.neural.networks import MultiSpeedBlock

        return MultiSpeedBlock
