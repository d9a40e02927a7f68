"""Statements that move tensors and models and set their gradient flags, with no care for either.

Every tensor is (2, 3) and every model keeps that shape, so only devices and flags can be wrong.
"""

from typecheck_tests.generated.ordinary.writer import block_of, indented

TENSORS, MODELS = ("a", "b", "c"), ("model", "other")
_TESTS = (
    "tt.cuda.is_available()",
    "not args.no_cuda and tt.cuda.is_available()",
    "tt.cuda.device_count() > 0",
)
_CHOICES = (
    '"cuda" if use_gpu else "cpu"',
    'tt.device("cuda:0" if use_gpu else "cpu")',
    'tt.device("cuda", 0) if use_gpu else tt.device("cpu")',
)


def opening(w):
    """The settings, a model's class and a helper, and a value for each variable."""
    table = w.pick(
        "self.table = tt.ones(3)",
        "self.table = tt.ones(3, device=device)",
        "self.table = nn.Parameter(tt.ones(3))",
        "self.table = nn.Buffer(tt.ones(3))",
        'self.register_buffer("table", tt.ones(3))',
    )
    term = w.pick(
        *("self.table", "self.table", "self.table.to(x.device)", "self.table.sum()"),
        *("tt.ones(3)", "tt.ones(3, device=x.device)", "x.new_ones(3)", "tt.ones(3).type_as(x)"),
    )
    lines = block_of(f"""
        parser = argparse.ArgumentParser()
        parser.add_argument("--no-cuda", action="store_true")
        args = parser.parse_args()
        use_gpu = {w.pick(*_TESTS)}
        device = {w.pick(*_CHOICES)}
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(3, 3)
                {table}
            def forward(self, x):
                return self.layer(x) * {term}
        {w.pick("", "@tt.no_grad()", "@tt.enable_grad()")}
        def predict(net, x):
            return net({w.pick("x", "x.to(device)", "x.to(next(net.parameters()).device)")})
        """)
    lines += [f"{name} = {_new_model(w)}" for name in MODELS]
    return lines + [f"{name} = {_new_tensor(w)}" for name in TENSORS]


def _new_model(w):
    chain = "nn.Sequential(Net(), nn.BatchNorm1d(3))"
    return w.pick("Net()", "Net()", "nn.Linear(3, 3)", chain) + w.pick("", *[".to(device)"] * 3)


def _new_tensor(w):
    options = w.pick("", ", device=device", ", device=device") + w.pick("", ", requires_grad=True")
    return f"tt.randn(2, 3{options})"


def _tensor(w):
    x, y, model = w.pick(*TENSORS), w.pick(*TENSORS), w.pick(*MODELS)
    return w.pick(
        *(x, _new_tensor(w), f"tt.zeros_like({x})", f"tt.ones(2, 3, device={x}.device)"),
        *(f"{x}.to(device)", f"{x}.cpu()", f"{x}.to({y})", f"({x}.cuda() if use_gpu else {x})"),
        *(f"{x}.detach()", f"{x}.data", f"{x}.clone()", f"{x}.float()", f"{x}.double().float()"),
        *(f"{x}[:]", f"{x}.view(2, 3)", f"{x}.T.contiguous().T", f"{x}[tt.arange(2)]"),
        *(f"({x} + {y})", f"({x} * {y}.sum())", f"({x} > 0).float()", f"{x}[{y}.argmax(1) * 0]"),
        *(f"tt.cat([{x}, {y}])[:2]", f"tt.where({x} > 0, {y}, 0.0)", f"F.dropout({x}, 0.0)"),
        *(f"{model}({x})", f"{model}({x}.to(device))", f"predict({model}, {x})"),
        *(f"next(iter(DataLoader(TensorDataset({x}), 2)))[0]", f"tt.tensor({x}.tolist())"),
    )


def _simple(w):
    x, model, value = w.pick(*TENSORS), w.pick(*MODELS), _tensor(w)
    flag, weight = w.pick(True, False), f"next({model}.parameters())"
    return w.pick(
        *[f"{x} = {value}"] * 8,
        *(f"{value}.numpy()", f"{value}.cpu().numpy()", f"np.array({value}.detach())"),
        *(f"{value}.sum().backward(retain_graph=True)", f"{x}.requires_grad_({flag})"),
        *(f"{x} += {value}", f"{x}[0] = {value}[0]", f"{x}.copy_({value})", f"{value}.mul_(2)"),
        *(f"{x}.data = {value}.data", f"{x}.detach_()", f"{x}.requires_grad = {flag}"),
        *(f"{model}.to(device)", f"{model}.cpu()", f"{model}.requires_grad_({flag})"),
        *(f"{model} = {_new_model(w)}", f"{model} = copy.deepcopy({w.pick(*MODELS)})"),
        *(
            f"{model} = nn.Sequential({', '.join(MODELS)})",
            f"{weight}{w.pick('', '.data')}.mul_(1)",
        ),
        *(f"{weight}.requires_grad = {flag}", f"{weight}.data = {weight}.data.to(device)"),
    )


def statement(w):
    """The lines of one, which may be in a block."""
    lines = [_simple(w)]
    for _ in range(w.pick(0, 0, 0, 1, 1, 2)):
        head = w.pick(
            *("with tt.no_grad():", "with tt.enable_grad():", "with tt.device(device):"),
            *("with tt.set_grad_enabled(use_gpu):", "for _ in range(2):", "if not use_gpu:"),
            *("if use_gpu:", "if tt.cuda.is_available():", 'if str(device) == "cpu":'),
            *(f"if {w.pick(*TENSORS)}.is_cuda:", f"if not {w.pick(*TENSORS)}.requires_grad:"),
        )
        lines = [head, *indented(lines)]
    return lines
