"""The rows of the tables: a function of `workloads`, and its arguments."""

from typing import NamedTuple


class Case(NamedTuple):
    title: str
    workload: str
    batch: int
    options: dict

    @property
    def has_images(self):
        return self.workload == "adversarial" or len(self.options.get("shape", ())) == 3


def _on_photos(model):
    return {"model": model, "shape": (3, 224, 224)}


MLP = Case(
    "MLP 784-256-10, batch 128, step",
    "classify",
    128,
    {"model": "mlp", "shape": (784,), "classes": 10},
)
LENET = Case(
    "LeNet, batch 64, step",
    "classify",
    64,
    {"model": "lenet", "shape": (1, 28, 28), "classes": 10},
)
RESNET = Case("ResNet-18, 224 px, batch 16, step", "classify", 16, _on_photos("resnet"))
GPT = Case("GPT, 4 layers, width 256, 16 x 128 tokens, step", "language", 16, {"length": 128})
LSTM = Case(
    "Two LSTMCells of 51, 200 time steps, batch 64, step",
    "sequence",
    64,
    {"length": 200, "width": 51},
)
STACKED_LSTM = Case(
    "nn.LSTM, 2 layers of 256, 100 time steps, batch 32, step",
    "stacked",
    32,
    {"kind": "LSTM", "length": 100, "width": 256},
)
GRAPH = Case(
    "Graph network, 3 layers of 64, 10,000 nodes, 100,000 edges, step",
    "message_passing",
    10_000,
    {"edges": 100_000, "width": 64},
)
SINGLE_IMAGE = Case("ResNet-18 inference, batch 1", "infer", 1, _on_photos("resnet"))
INFERENCE = Case("ResNet-18 inference, batch 16", "infer", 16, _on_photos("resnet"))
RESNET50 = Case("ResNet-50, batch 16, step", "classify", 16, _on_photos("resnet50"))
DCGAN = Case("DCGAN, 64 px, batch 64, step", "adversarial", 64, {})

MAIN = [
    MLP,
    LENET,
    RESNET,
    SINGLE_IMAGE,
    INFERENCE,
    GPT,
    LSTM,
    STACKED_LSTM,
    GRAPH,
    RESNET50,
    Case("MobileNetV2, batch 16, step", "classify", 16, _on_photos("mobilenet_v2")),
    DCGAN,
    Case("distilgpt2, one token after 64", "next_token", 1, {"seen": 64}),
    Case("Adding two tiny tensors", "tiny_add", 4, {"backward": False}),
    Case("Adding two tiny tensors, with backward", "tiny_add", 4, {"backward": True}),
]

ODD = [
    Case(
        "ResNet-18 of widths 45, 91, 183 and 365, 150 x 203 px, batch 11, step",
        "classify",
        11,
        {"model": "resnet", "shape": (3, 150, 203), "widths": (45, 91, 183, 365)},
    ),
    Case(
        "ResNet-18, 32 px, batch 100, step",
        "classify",
        100,
        {"model": "resnet", "shape": (3, 32, 32)},
    ),
    Case(
        "ResNet-18 inference, 181 x 317 px, batch 3",
        "infer",
        3,
        {"model": "resnet", "shape": (3, 181, 317)},
    ),
    Case(
        "GPT, width 210, 5 heads, 13 x 77 tokens, step",
        "language",
        13,
        {"length": 77, "width": 210, "heads": 5},
    ),
    Case("GPT, width 256, 2 x 1000 tokens, step", "language", 2, {"length": 1000}),
    Case(
        "Two LSTMCells of 200, 37 time steps, batch 9, step",
        "sequence",
        9,
        {"length": 37, "width": 200},
    ),
]

BOUND_BY_PRODUCTS = [MLP, RESNET, SINGLE_IMAGE, INFERENCE, GPT, RESNET50, DCGAN]

PRODUCT = Case("Product of two matrices of 2048 x 2048", "square_product", 2048, {})
