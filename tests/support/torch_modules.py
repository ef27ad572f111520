"""Small seeded torch modules on rows of the paper's features, one for each signature that `as_policy` takes."""

import torch
from torch import nn


def create_mlp(activation):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(63, 16), getattr(nn, activation)(), nn.Linear(16, 1))
    module[0].weight.data[:, -2:] = 0  # No bias towards staying.
    return module


class AttentionBase(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.output = nn.Linear(63, 8), nn.Linear(8, 1)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.embed.weight.data *= 20
        self.embed.weight.data[:, -2:] = 0
        self.eval()


class SelfAttention(AttentionBase):
    def forward(self, rows):
        hidden = self.embed(rows)
        return self.output((hidden + self.attention(hidden, hidden, hidden)[0]).sin())


class MaskedAttention(AttentionBase):
    def forward(self, rows, mask):
        hidden = self.embed(rows)
        context, _ = self.attention(hidden, hidden, hidden, key_padding_mask=~mask, need_weights=False)
        return self.output((hidden + context).sin()).squeeze(-1)


class EdgeConvolution(MaskedAttention):
    def forward(self, rows, mask, edges):
        return super().forward(2 * rows + edges @ rows, mask)
