"""What is timed. Each function builds a model and its data, and returns one step to repeat."""

import io

from benchmarks import models
from benchmarks.inference.llama import SMOLLM2, example, randomized
from benchmarks.library import NAME, F, nn, tt
from benchmarks.workloads import training


class MLPBlock(nn.Module):
    def __init__(self, width=576):
        super().__init__()
        self.body = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        return x + self.body(x)


def converted(model, dtype):
    return model.to(dtype) if NAME == "torch" else nn.converted(model, dtype)


def mlp_blocks(_, rows, dtype):
    model = converted(nn.Sequential(*(MLPBlock() for _ in range(6))), getattr(tt, dtype))
    inputs = tt.randn(rows, 576).to(getattr(tt, dtype))
    return tt.inference_mode()(lambda: model(inputs))


def small_mlp(_, rows):
    model = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4)
    )
    inputs = tt.randn(rows, 32)
    return tt.inference_mode()(lambda: model(inputs))


def _next_token(model, tokens, cache):
    with tt.no_grad():
        features = model(tt.tensor([tokens]), cache)
        return model.lm_head(features[:, -1:]).argmax().item()


def llama_prompt(_, length):
    model = randomized(example.Llama(SMOLLM2))
    return lambda: _next_token(model, list(range(length)), example.Cache())


def llama_token(_, seen):
    """The cache grows as in a real run, and goes back to the prompt when it has doubled."""
    model, cache = randomized(example.Llama(SMOLLM2)), example.Cache()
    token = _next_token(model, list(range(seen)), cache)
    of_prompt = dict(cache.layers)

    def step():
        if cache.length == 2 * seen:
            cache.length, cache.layers = seen, dict(of_prompt)
        _next_token(model, [token], cache)

    return step


def llama_products(_, rows):
    """A token's products with the weights, and nothing between them."""
    weights = randomized(example.Llama(SMOLLM2)).requires_grad_(False).parameters()
    pairs = [(each.new_ones(rows, each.shape[1]), each) for each in weights if each.ndim == 2]
    return lambda: [F.linear(*pair) for pair in pairs]


def llama_block(_, batch, length):
    block = converted(randomized(example.Block(SMOLLM2)), tt.float32)
    inputs, targets = (tt.randn(batch, length, SMOLLM2.hidden_size) for _ in range(2))
    radians = tt.randn(length, SMOLLM2.head_size // 2)
    angles = radians.cos(), radians.sin()
    return training(block, lambda: F.mse_loss(block(inputs, angles, None), targets))


def mlp_block_step(_, rows):
    model, inputs = MLPBlock(), tt.randn(rows, 576)
    return training(model, lambda: F.mse_loss(model(inputs), inputs))


def convolutions_step(setting, batch, shape):
    model = setting.place(models.Residual(64, 64, 64, 1))
    inputs = setting.place(tt.randn(batch, *shape))
    return training(model, lambda: F.mse_loss(model(inputs), inputs))


def read_memory(_, megabytes):
    """A float32 matrix far larger than the caches, times a vector."""
    vector = tt.ones(4096)
    matrix = tt.ones(megabytes * 10**6 // (4 * len(vector)), len(vector))
    return lambda: F.linear(vector, matrix)


def on_onnx_runtime(_, batch, model, shape):
    import onnxruntime

    inputs, file = tt.randn(batch, *shape), io.BytesIO()
    tt.onnx.export(getattr(models, model)().eval(), (inputs,), file, input_names=["images"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = tt.get_num_threads()
    session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"images": inputs.numpy()})
