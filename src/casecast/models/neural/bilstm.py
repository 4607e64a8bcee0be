"""The three-block network of bidirectional LSTMs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from casecast.models.neural.three_blocks import ThreeBlocks

if TYPE_CHECKING:
    from torch import nn


@dataclass(kw_only=True)
class BiLstm(ThreeBlocks):
    """Each block is a bidirectional LSTM with batch normalisation, as in CRTP-LSTM.

    After Gunnarsson, vanden Broucke and De Weerdt (IEEE TSC 2023). Its settings are those of `ThreeBlocks`.
    """

    name = "bilstm"

    def block(self) -> "type[nn.Module]":
        from casecast.models.neural.networks import BiLstmBlock

        return BiLstmBlock
