"""The papers' networks. They read a window whose last position is the latest event."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from casecast.models.neural.windows import PADDING

EMBEDDING = 8  # numbers for the value of an attribute
COARSE = 3  # events in one position of the coarse branch


def one_hot(window: Tensor, activities: int) -> Tensor:
    """Padding, and an activity that was not in training, are all zeros."""
    return window.unsqueeze(-1) == torch.arange(activities, device=window.device)


def label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The next activity's cross-entropy, plus a fifth of that of each later one."""
    losses = functional.cross_entropy(logits.transpose(1, 2), labels, ignore_index=PADDING, reduction="none")
    return losses[:, 0] + losses[:, 1:].sum(dim=1) / 5


class OneLayer(nn.Module):
    def __init__(self, activities: int, units: int) -> None:
        super().__init__()
        self.lstm, self.output = nn.LSTM(activities, units, batch_first=True), nn.Linear(units, activities + 1)

    def logits(self, window: Tensor) -> Tensor:
        return self.output(self.lstm(one_hot(window, self.lstm.input_size).to(self.output.weight.dtype))[0][:, -1:])

    def forward(self, window: Tensor) -> Tensor:
        return self.logits(window)[:, 0].softmax(dim=1)

    def loss(self, window: Tensor, labels: Tensor, times: Tensor, counts: Tensor) -> Tensor:
        return label_loss(self.logits(window), labels).unsqueeze(1) * counts[:, :1]


class BiLstmBlock(nn.Module):
    def __init__(self, width: int, units: int, length: int) -> None:
        super().__init__()
        self.lstm, self.norm = nn.LSTM(width, units, batch_first=True, bidirectional=True), nn.BatchNorm1d(2 * units)

    def forward(self, sequence: Tensor) -> Tensor:
        states = self.lstm(sequence)[0]
        return self.norm(states.flatten(0, 1)).view(states.shape)


class Branch(nn.Module):
    """A transformer encoder layer that sees the sequence `stride` events at a time."""

    def __init__(self, width: int, units: int, length: int, stride: int) -> None:
        super().__init__()
        self.stride, self.patch = stride, nn.Linear(width * stride, units)
        self.positions = nn.Parameter(torch.randn(math.ceil(length / stride), units) / 10)
        self.encoder = nn.TransformerEncoderLayer(units, math.gcd(units, 2), 2 * units, dropout=0, batch_first=True)

    def forward(self, sequence: Tensor) -> Tensor:
        length = sequence.shape[1]
        patches = functional.pad(sequence, (0, 0, -length % self.stride, 0)).unflatten(1, (-1, self.stride)).flatten(2)
        states = self.encoder(self.patch(patches) + self.positions)
        return states.unsqueeze(2).expand(-1, -1, self.stride, -1).flatten(1, 2)[:, -length:]


class MultiSpeedBlock(nn.Module):
    def __init__(self, width: int, units: int, length: int) -> None:
        super().__init__()
        self.fine, self.coarse = Branch(width, units, length, 1), Branch(width, units, length, COARSE)

    def forward(self, sequence: Tensor) -> Tensor:
        return torch.cat([self.fine(sequence), self.coarse(sequence)], dim=2)


class ThreeBlockNetwork(nn.Module):
    """A shared block, whose output sequence feeds an activity block and a time block.

    `block(width, units, length)` maps a sequence of `width` numbers to one of twice `units`. The k-th position from
    the end gives the k-th activity to come. `usual` holds the mean wait, and the mean time after it if that is wanted.
    """

    def __init__(
        self,
        block: Callable[[int, int, int], nn.Module],
        activities: int,
        units: int,
        length: int,
        horizon: int,
        usual: list[float],
        inputs: tuple[int, int, int] | None = None,
    ) -> None:
        super().__init__()
        self.activities, self.horizon, width = activities, horizon, activities
        if inputs:
            self.embedding = nn.Embedding(inputs[0], EMBEDDING, padding_idx=0)
            nn.init.normal_(self.embedding.weight[1:], std=0.1)
            width += inputs[1] * EMBEDDING + inputs[2]
        self.shared = block(width, units, length)
        self.activity_block, self.time_block = block(2 * units, units, length), block(2 * units, units, length)
        self.activity_output, self.time_output = nn.Linear(2 * units, activities + 1), nn.Linear(2 * units, len(usual))
        self.register_buffer("usual", torch.tensor(usual), persistent=False)

    def outputs(self, window: Tensor, codes: Tensor | None = None, numbers: Tensor | None = None) -> tuple[Tensor, ...]:
        """The logits of the activities to come, and the logarithm of each time over its mean."""
        sequence = one_hot(window, self.activities).to(self.usual.dtype)
        if codes is not None:
            features = torch.cat([self.embedding(codes).flatten(2), numbers], dim=2)
            sequence = torch.cat([sequence, features * (window != PADDING).unsqueeze(2)], dim=2)
        shared = self.shared(sequence)
        logits = self.activity_output(self.activity_block(shared)[:, -self.horizon :].flip(1))
        return logits, self.time_output(self.time_block(shared)[:, -1]).clamp(-20, 10)

    def forward(self, **windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The chances of the next activity, the likeliest activities after it, and the times in days."""
        logits, logs = self.outputs(**windows)
        return logits[:, 0].softmax(dim=1), logits[:, 1:].argmax(dim=2), logs.exp() * self.usual

    def loss(self, labels: Tensor, times: Tensor, counts: Tensor, **windows: Tensor) -> Tensor:
        """Times have the Poisson deviance: least at the mean, like squared error, yet not blind to short waits."""
        logits, logs = self.outputs(**windows)
        ratios = times[:, : len(self.usual)] / self.usual
        deviance = logs.exp() - ratios * (logs + 1) + torch.xlogy(ratios, ratios)
        losses = torch.cat([label_loss(logits, labels).unsqueeze(1), deviance / 2], dim=1)
        return losses * counts[:, : losses.shape[1]]
