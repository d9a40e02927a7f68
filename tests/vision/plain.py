"""ResNet and AlexNet in plain PyTorch, as functions of a state dict."""

import itertools

import torch.nn.functional as F


def resnet(state, images, dilated=(), training=False):
    """The logits. Depth, width and groups follow from the weights; `dilated` lists stages."""

    def conv_norm(x, conv, norm, stride=1, dilation=1):
        weight = state[f"{conv}.weight"]
        padding, groups = weight.shape[-1] // 2 * dilation, x.shape[1] // weight.shape[1]
        x = F.conv2d(x, weight, None, stride, padding, dilation, groups)
        parts = (state[f"{norm}.{p}"] for p in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(x, *parts, training)

    def block(x, name, stride, dilation):
        if f"{name}.conv3.weight" in state:
            y = conv_norm(x, f"{name}.conv1", f"{name}.bn1").relu()
            y = conv_norm(y, f"{name}.conv2", f"{name}.bn2", stride, dilation).relu()
            y = conv_norm(y, f"{name}.conv3", f"{name}.bn3")
        else:
            y = conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
            y = conv_norm(y, f"{name}.conv2", f"{name}.bn2")
        if f"{name}.downsample.0.weight" in state:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + y).relu()

    x = F.max_pool2d(conv_norm(images, "conv1", "bn1", stride=2).relu(), 3, 2, 1)
    dilation = 1
    for stage in (1, 2, 3, 4):
        x = block(x, f"layer{stage}.0", 1 if stage == 1 or stage in dilated else 2, dilation)
        dilation *= 2 if stage in dilated else 1
        names = (f"layer{stage}.{position}" for position in itertools.count(1))
        for name in itertools.takewhile(lambda name: f"{name}.conv1.weight" in state, names):
            x = block(x, name, 1, dilation)
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


def alexnet(state, x):
    """The logits, with dropout off."""

    def layer(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    x = F.max_pool2d(F.conv2d(x, *layer("features.0"), stride=4, padding=2).relu(), 3, 2)
    x = F.max_pool2d(F.conv2d(x, *layer("features.3"), padding=2).relu(), 3, 2)
    for index in (6, 8, 10):
        x = F.conv2d(x, *layer(f"features.{index}"), padding=1).relu()
    x = F.adaptive_avg_pool2d(F.max_pool2d(x, 3, 2), 6).flatten(1)
    for index in (1, 4):
        x = F.linear(x, *layer(f"classifier.{index}")).relu()
    return F.linear(x, *layer("classifier.6"))
