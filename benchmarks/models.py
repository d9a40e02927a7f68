"""The models, written once for both libraries."""

from benchmarks.library import F, nn, tt


def mlp():
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))


def lenet():
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU()),
        *(nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


def normed(inputs, outputs, kernel, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return convolution, nn.BatchNorm2d(outputs)


def classifier(width):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)


class Residual(nn.Module):
    def __init__(self, inputs, width, outputs, stride):
        super().__init__()
        if width == outputs:
            stages = [normed(inputs, width, 3, stride), normed(width, outputs, 3)]
        else:
            stages = [normed(inputs, width, 1), normed(width, width, 3, stride)]
            stages.append(normed(width, outputs, 1))
        layers = [layer for stage in stages for layer in (*stage, nn.ReLU(inplace=True))]
        self.body, self.activation = nn.Sequential(*layers[:-1]), layers[-1]
        changes = stride > 1 or inputs != outputs
        self.shortcut = nn.Sequential(*normed(inputs, outputs, 1, stride) if changes else ())

    def forward(self, x):
        out = self.body(x)
        out += self.shortcut(x)
        return self.activation(out)


def resnet(depths=(2, 2, 2, 2), expansion=1, widths=(64, 128, 256, 512)):
    inputs = widths[0]
    layers = [*normed(3, inputs, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for stage, (depth, width) in enumerate(zip(depths, widths, strict=True)):
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            layers.append(Residual(inputs, width, width * expansion, stride))
            inputs = width * expansion
    return nn.Sequential(*layers, *classifier(inputs))


def resnet50():
    return resnet((3, 4, 6, 3), expansion=4)


class InvertedResidual(nn.Module):
    def __init__(self, inputs, outputs, stride, expansion):
        super().__init__()
        width = inputs * expansion
        self.body = nn.Sequential(
            *(*normed(inputs, width, 1), nn.ReLU6(inplace=True)) if expansion > 1 else (),
            *(*normed(width, width, 3, stride, groups=width), nn.ReLU6(inplace=True)),
            *normed(width, outputs, 1),
        )
        self.keeps_shape = stride == 1 and inputs == outputs

    def forward(self, x):
        return x + self.body(x) if self.keeps_shape else self.body(x)


def mobilenet_v2():
    inputs, layers = 32, [*normed(3, 32, 3, 2), nn.ReLU6(inplace=True)]
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for stage, (outputs, depth, stride) in enumerate(stages):
        for block in range(depth):
            layers.append(
                InvertedResidual(inputs, outputs, 1 if block else stride, 6 if stage else 1)
            )
            inputs = outputs
    return nn.Sequential(*layers, *normed(320, 1280, 1), nn.ReLU6(inplace=True), *classifier(1280))


def dcgan_generator():
    layers = [nn.ConvTranspose2d(100, 512, 4, bias=False)]
    for inputs, outputs in [(512, 256), (256, 128), (128, 64), (64, 3)]:
        layers += [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True)]
        layers.append(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False))
    return nn.Sequential(*layers, nn.Tanh())


def dcgan_discriminator():
    layers = [nn.Conv2d(3, 64, 4, 2, 1, bias=False), nn.LeakyReLU(0.2, inplace=True)]
    for inputs in (64, 128, 256):
        layers.append(nn.Conv2d(inputs, 2 * inputs, 4, 2, 1, bias=False))
        layers += [nn.BatchNorm2d(2 * inputs), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers, nn.Conv2d(512, 1, 4, bias=False), nn.Flatten(0))


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x, past):
        batch, length, width = x.shape
        query, key, value = (
            part.view(batch, length, self.heads, -1).transpose(1, 2)
            for part in self.project_in(self.norm(x)).split(width, 2)
        )
        if past is not None:
            key, value = tt.cat([past[0], key], 2), tt.cat([past[1], value], 2)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=past is None)
        x = x + self.project_out(attended.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x), (key, value)


class GPT(nn.Module):
    def __init__(self, layers, width, heads, context, vocabulary):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.ModuleList([Block(width, heads) for _ in range(layers)])
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens, pasts=None):
        """The logits, and each block's keys and values. `pasts` are those of earlier tokens."""
        start = 0 if pasts is None else pasts[0][0].shape[2]
        places = tt.arange(start, start + tokens.shape[1], device=tokens.device)
        x, presents = self.tokens(tokens) + self.positions(places), []
        for number, block in enumerate(self.blocks):
            x, present = block(x, pasts and pasts[number])
            presents.append(present)
        return self.head(self.norm(x)), presents


class TwoCells(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = nn.LSTMCell(1, width), nn.LSTMCell(width, width)
        self.readout = nn.Linear(width, 1)

    def forward(self, signals):
        lower, upper, outputs = None, None, []
        for sample in signals.split(1, 1):
            lower = self.first(sample, lower)
            upper = self.second(lower[0], upper)
            outputs.append(self.readout(upper[0]))
        return tt.cat(outputs, 1)


class GraphNetwork(nn.Module):
    """Each layer adds up what a node's neighbours send it, and mixes that with the node's own."""

    def __init__(self, layers, width, classes):
        super().__init__()
        self.send = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.keep = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.head = nn.Linear(width, classes)

    def forward(self, x, sources, targets):
        for send, keep in zip(self.send, self.keep, strict=True):
            received = tt.zeros_like(x).index_add(0, targets, send(x)[sources])
            x = F.relu(keep(x) + received / 10)
        return self.head(x)
