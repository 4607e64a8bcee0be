"""The neural models. Only `networks`, `causal_network` and `training` import PyTorch, and they are imported on use."""

from casecast.models.neural.windows import prefix_table

__all__ = ["prefix_table"]
