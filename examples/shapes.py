"""Self-attention over patches, with no annotation of a shape. `typedtensor shapes` shows them."""

import typedtensor as tt
from typedtensor import Tensor, nn


class PatchAttention(nn.Module):
    def __init__(self, width: int, heads: int, classes: int) -> None:
        super().__init__()
        self.heads = heads
        self.patches = nn.Conv2d(3, width, kernel_size=4, stride=4)
        self.qkv = nn.Linear(width, 3 * width)
        self.head = nn.Linear(width, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = self.patches(images)
        x = x.flatten(2).transpose(1, 2)
        qkv = self.qkv(x).unflatten(2, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        scores = q @ k.transpose(2, 3) / q.size(3) ** 0.5
        mixed = scores.softmax(dim=3) @ v
        x = x + mixed.transpose(1, 2).flatten(2)
        return self.head(x.mean(dim=1))


if __name__ == "__main__":
    model = PatchAttention(width=48, heads=4, classes=10)
    logits = model(tt.randn(8, 3, 28, 28))
    predicted = logits.argmax(dim=1)
    print(predicted)
