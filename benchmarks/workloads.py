"""What is timed. Each function builds a model and its data, and returns one step to repeat."""

from dataclasses import dataclass

from benchmarks import models
from benchmarks.library import F, nn, tt


@dataclass(frozen=True)
class Setting:
    device: str = "cpu"
    channels_last: bool = False

    def place(self, thing):
        """A model or a tensor on the device, and in the memory layout."""
        thing = thing.to(self.device)
        if self.channels_last and getattr(thing, "ndim", 4) == 4:
            return thing.to(memory_format=tt.channels_last)
        return thing


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def training(model, loss):
    optimizer = tt.optim.Adam(model.parameters(), lr=1e-4)
    return lambda: descend(optimizer, loss())


def classify(setting, batch, model, shape, classes=1000, **options):
    model = setting.place(getattr(models, model)(**options))
    inputs = setting.place(tt.randn(batch, *shape))
    labels = setting.place(tt.randint(0, classes, (batch,)))
    return training(model, lambda: F.cross_entropy(model(inputs), labels))


def infer(setting, batch, model, shape, **options):
    model = setting.place(getattr(models, model)(**options)).eval()
    inputs = setting.place(tt.randn(batch, *shape))
    return tt.inference_mode()(lambda: model(inputs))


def language(setting, batch, length, layers=4, width=256, heads=4, vocabulary=256):
    model = setting.place(models.GPT(layers, width, heads, length, vocabulary))
    tokens = setting.place(tt.randint(0, vocabulary, (batch, length)))
    targets = setting.place(tt.randint(0, vocabulary, (batch * length,)))
    return training(model, lambda: F.cross_entropy(model(tokens)[0].flatten(0, 1), targets))


def next_token(setting, batch, seen):
    model = setting.place(models.GPT(6, 768, 12, 1024, 50257)).eval()  # the sizes of distilgpt2
    tokens = setting.place(tt.randint(0, 50257, (batch, seen + 1)))
    with tt.inference_mode():
        _, pasts = model(tokens[:, :-1])
    return tt.inference_mode()(lambda: model(tokens[:, -1:], pasts)[0].argmax(-1))


def sequence(setting, batch, length, width):
    model = setting.place(models.TwoCells(width))
    signals, targets = (setting.place(tt.randn(batch, length)) for _ in range(2))
    return training(model, lambda: F.mse_loss(model(signals), targets))


def stacked(setting, batch, kind, length, width):
    model = setting.place(getattr(nn, kind)(width // 2, width, 2, batch_first=True))
    signals = setting.place(tt.randn(batch, length, width // 2))
    targets = setting.place(tt.randn(batch, length, width))
    return training(model, lambda: F.mse_loss(model(signals)[0], targets))


def message_passing(setting, batch, edges, width, classes=10):
    model = setting.place(models.GraphNetwork(3, width, classes))
    features = setting.place(tt.randn(batch, width))
    sources, targets = (setting.place(tt.randint(0, batch, (edges,))) for _ in range(2))
    labels = setting.place(tt.randint(0, classes, (batch,)))
    return training(model, lambda: F.cross_entropy(model(features, sources, targets), labels))


def adversarial(setting, batch):
    generator = setting.place(models.dcgan_generator())
    critic = setting.place(models.dcgan_discriminator())
    improve_generator, improve_critic = (
        tt.optim.Adam(model.parameters(), 2e-4, (0.5, 0.999)) for model in (generator, critic)
    )
    real = setting.place(tt.randn(batch, 3, 64, 64).tanh())
    noise = setting.place(tt.randn(batch, 100, 1, 1))
    yes, no = setting.place(tt.ones(batch)), setting.place(tt.zeros(batch))

    def error(images, truth):
        return F.binary_cross_entropy_with_logits(critic(images), truth)

    def step():
        fake = generator(noise)
        descend(improve_critic, error(real, yes) + error(fake.detach(), no))
        descend(improve_generator, error(fake, yes))

    return step


def tiny_add(setting, batch, backward):
    left, right, grad = (setting.place(tt.randn(batch)) for _ in range(3))
    if not backward:
        return lambda: left + right
    left.requires_grad_()
    right.requires_grad_()
    return lambda: (left + right).backward(grad)


def square_product(setting, batch):
    left, right = (setting.place(tt.randn(batch, batch)) for _ in range(2))
    return lambda: left @ right
