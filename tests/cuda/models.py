"""Small models of each kind, and a training step."""

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn


def lenet():
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 10)),
    )


class ResidualBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(inplace=True)),
            *(nn.Conv2d(8, 8, 3, 1, 1, bias=False), nn.BatchNorm2d(8)),
        )
        self.shortcut = nn.Sequential(nn.Conv2d(3, 8, 1, 2, bias=False), nn.BatchNorm2d(8))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10))

    def forward(self, x):
        out = self.branch(x)
        out += self.shortcut(x)
        return self.head(F.relu(out))


class Gpt(nn.Module):
    def __init__(self, dropout=0.0, width=16):
        super().__init__()
        self.tokens, self.places = nn.Embedding(10, width), nn.Embedding(6, width)
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.merge = nn.Linear(width, width)
        self.think = nn.Sequential(
            *(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU()),
            *(nn.Linear(4 * width, width), nn.Dropout(dropout)),
        )
        self.norm, self.dropout = nn.RMSNorm(width), dropout

    def forward(self, tokens):
        count, length = tokens.shape
        x = self.tokens(tokens) + self.places(tt.arange(length, device=tokens.device))
        parts = self.attend(x).chunk(3, -1)
        heads = [part.view(count, length, 2, -1).transpose(1, 2) for part in parts]
        mixed = F.scaled_dot_product_attention(*heads, dropout_p=self.dropout, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).reshape(x.shape))
        x = x + self.think(x)
        return F.linear(self.norm(x), self.tokens.weight).flatten(0, 1)


# Each model with a batch, and how many index tensors a step checks.
MODELS = {
    "lenet": (lenet, lambda: (tt.randn(4, 1, 28, 28), tt.randint(10, (4,))), 1),
    "resnet": (ResidualBlock, lambda: (tt.randn(4, 3, 8, 8), tt.randint(10, (4,))), 1),
    "gpt": (Gpt, lambda: (tt.randint(10, (2, 6)), tt.randint(10, (12,))), 3),
    "gpt-dropout": (lambda: Gpt(0.1), lambda: (tt.randint(10, (2, 6)), tt.randint(10, (12,))), 3),
}


def step(model, optimizer, inputs, labels):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(inputs), labels)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()
