"""Each mistake is named at its line, and nothing is said of its correction or of its look-alikes.

In a case, «wrong¦right» marks the difference, and `# here` the line that is to be named.
"""

import re
import textwrap

import pytest

TOOLS = """
def batches(*shape, classes=3, size=8):
    data = TensorDataset(tt.randn(20, *shape), tt.randint(0, classes, (20,)))
    return DataLoader(data, batch_size=size)
def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
def mlp(*middle):
    return nn.Sequential(nn.Linear(6, 5), *middle, nn.Linear(5, 3))
def fit(model, data, loss=F.cross_entropy):
    optimizer = optim.SGD(model.parameters(), 0.1)
    for x, y in data:
        descend(optimizer, loss(model(x), y))
class Sequences(nn.Module):
    def __init__(self, layer, run):
        super().__init__()
        self.layer, self.run, self.head = layer, run, nn.Linear(6, 3)
    def forward(self, x):
        return self.head(self.run(self.layer, x))
"""

MISTAKES = {
    "loss-input": [
        """
        loss = lambda scores, y: F.cross_entropy(scores, y)  # here
        fit(nn.Sequential(mlp()«, nn.Softmax(1)¦»), batches(6), loss)
        """,
        """
        def loss(scores, y):
            chances = «tt.sigmoid(scores)¦scores»[:, 0].reshape(-1)
            return nn.BCEWithLogitsLoss()(chances, y.float())  # here
        fit(mlp(), batches(6, classes=2), loss)
        """,
        """
        fit(mlp(), batches(6), lambda s, y: F.nll_loss(s.«softmax¦log_softmax»(1), y))  # here
        """,
        """
        fit(mlp(), batches(6), lambda s, y: F.nll_loss(s«¦.softmax(1).log()», y))  # here
        """,
        """
        loss = lambda s, y: F.nll_loss(F.log_softmax(s«.softmax(1)¦», 1), y)  # here
        fit(mlp(), batches(6), loss)
        """,
    ],
    "batch-mixing": [
        """
        fit(mlp(), batches(6), lambda s, y: F.nll_loss(s.log_softmax(«0¦1»), y))  # here
        """,
        """
        loss = lambda s, y: F.nll_loss(s.log_softmax(«0¦1»), y)  # here
        fit(mlp(), [(tt.randn(8, 6), tt.randint(0, 3, (8,)))], loss)
        """,
        """
        run = lambda lstm, x: lstm(x)[0][:, -1]  # here
        fit(Sequences(nn.LSTM(6, 6«¦, batch_first=True»), run), batches(8, 6))
        """,
        """
        run = lambda gru, x: gru(x)[0].mean(1)  # here
        data = [(tt.randn(8, 8, 6), tt.randint(0, 3, (8,)))]
        fit(Sequences(nn.GRU(6, 6«¦, batch_first=True»), run), data)
        """,
        """
        run = lambda gru, x: gru(x«¦.unsqueeze(1)»)[0].flatten(1)  # here
        fit(Sequences(nn.GRU(6, 6, batch_first=True), run), batches(6))
        """,
        """
        def run(attention, x):
            x = x«.transpose(0, 1)¦»
            return attention(x, x, x)[0].mean(«0¦1»)  # here
        fit(Sequences(nn.MultiheadAttention(6, 2, batch_first=True), run), batches(4, 6))
        """,
        """
        def run(project, x):
            weights = (project(x) @ x.transpose(1, 2)).softmax(«0¦-1»)  # here
            return (weights @ x).sum(1)
        fit(Sequences(nn.Linear(6, 6), run), batches(4, 6))
        """,
        """
        def run(project, x):
            q = project(x)«.transpose(0, 1)¦»
            return F.scaled_dot_product_attention(q, q, q).sum(«0¦1»)  # here
        fit(Sequences(nn.Linear(6, 6), run), batches(4, 6))
        """,
        """
        run = lambda rnn, x: rnn(x)[0][:, -1]  # here
        model = Sequences(nn.RNN(6, 6«¦, batch_first=True»), run)
        data = [(tt.randn(8, 4, 6), tt.randn(8, 3))]
        fit(model, data, lambda prediction, y: ((prediction - y) ** 2).mean())
        """,
    ],
    "stale-gradients": [
        """
        optimizer = optim.Adam((model := mlp()).parameters())
        for x, y in batches(6):
            «optimizer.zero_grad¦optimizer.zero_grad(set_to_none=False)»
            F.cross_entropy(model(x), y).backward()  # here
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        """,
        """
        w = tt.zeros(6, requires_grad=True)
        for _ in range(1000):
            (tt.randn(8, 6) @ w).square().mean().backward()  # here
            with tt.no_grad():
                w -= 0.1 * w.grad
            «pass¦w.grad.data.zero_()»
        """,
        """
        first, second = mlp(), nn.Linear(3, 1)
        one, two = optim.SGD(first.parameters(), 0.1), optim.SGD(second.parameters(), 0.1)
        for x, _ in batches(6):
            one.zero_grad(); «one¦two».zero_grad()
            second(first(x)).sum().backward()  # here
            one.step(); two.step()
        """,
    ],
    "training-mode": [
        """
        fit(model := mlp(nn.Dropout()), batches(6))
        «pass¦model.eval()»
        with tt.no_grad():
            for x, y in batches(6):
                print((model(x).argmax(1) == y).sum().item())  # here
        """,
        """
        fit(model := mlp(nn.BatchNorm1d(5)), batches(6))
        «model.eval¦model.eval()»
        print(sum(F.cross_entropy(model(x), y).item() for x, y in batches(6)))  # here
        """,
        """
        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(F.dropout(x, 0.2«¦, self.training»))  # here
        fit(model := Net(6, 3), batches(6))
        with tt.no_grad():
            print(model.eval()(tt.randn(2, 6)).tolist())
        """,
    ],
    "untrained-parameters": [
        """
        model = mlp()
        optimizer = optim.SGD(model«[1]¦».parameters(), 0.1)  # here
        descend(optimizer, model(tt.randn(2, 6)).sum())
        """,
        """
        optimizer = optim.SGD((model := mlp()).parameters(), 0.1)  # here
        model[1] = nn.Linear(5, 2)
        «pass¦optimizer.add_param_group({"params": model[1].parameters()})»
        descend(optimizer, model(tt.randn(2, 6)).sum())
        """,
    ],
    "idle-optimizer": [
        """
        optimizer = optim.SGD((model := mlp()).parameters(), 0.1)  # here
        «model = mlp()¦»
        descend(optimizer, model(tt.randn(2, 6)).sum())
        """,
        """
        optimizer = optim.SGD((model := mlp()).parameters(), 0.1)  # here
        model(tt.randn(2, 6)).sum().backward()
        «optimizer.zero_grad(); optimizer.step()¦optimizer.step(); optimizer.zero_grad()»
        """,
    ],
}

CORRECT = {
    "time first, from a loader": """
        run = lambda lstm, x: lstm(x.transpose(0, 1))[0][-1]
        fit(Sequences(nn.LSTM(6, 6), run), batches(8, 6))
        """,
    "time first, with a loss at each time": """
        model = Sequences(nn.TransformerEncoderLayer(6, 2, 8), lambda layer, x: layer(x))
        fit(model, [(tt.randn(5, 4, 6), tt.randn(5, 4, 3))], F.mse_loss)
        data = [(tt.randn(5, 4, 6), tt.randint(0, 3, (20,)))]
        fit(model, data, lambda s, y: F.cross_entropy(s.view(-1, 3), y))
        """,
    "time first, from a collate_fn": """
        def collate(samples):
            xs, ys = zip(*samples)
            return nn.utils.rnn.pad_sequence(xs), tt.stack(ys)
        loader = DataLoader(batches(4, 6).dataset, 8, collate_fn=collate)
        fit(Sequences(nn.GRU(6, 6), lambda gru, x: gru(x)[1][0]), loader)
        """,
    "one sentence at a time": """
        model = Sequences(nn.LSTM(6, 6), lambda lstm, x: lstm(x.view(5, 1, 6))[0].view(5, 6))
        fit(model, [(tt.randn(5, 6), tt.randint(0, 3, (5,)))])
        """,
    "a contrastive loss": """
        def loss(z, _):
            scores = z @ z.T
            return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal().mean()
        fit(mlp(), batches(6), loss)
        """,
    "weights for the samples": """
        def loss(s, y):
            each = F.cross_entropy(s, y, reduction="none")
            return (each * each.detach().softmax(0)).sum()
        fit(mlp(), batches(6), loss)
        """,
    "distillation from a teacher in training mode": """
        teacher, student = mlp(nn.BatchNorm1d(5)), mlp()
        optimizer = optim.SGD(student.parameters(), 0.1)
        for x, _ in batches(6):
            with tt.no_grad():
                target = teacher(x).softmax(1)
            descend(optimizer, loss := F.cross_entropy(student(x), target))
            print(loss.item())
        """,
    "Monte Carlo dropout": """
        fit(model := mlp(nn.Dropout()), batches(6))
        model.eval()[1].train()
        with tt.no_grad():
            print(tt.stack([model(tt.randn(2, 6)) for _ in range(3)]).std(0).tolist())
        """,
    "accumulation": """
        optimizer = optim.SGD((model := mlp(nn.Dropout())).parameters(), 0.1)
        for epoch in range(50):
            for number, (x, y) in enumerate(batches(6, size=2), 1):
                F.cross_entropy(model(x), y).backward()
                if number % 4 == 0:
                    optimizer.step()
                    model.zero_grad()
        """,
    "a critic that steps more often than its generator": """
        generator, critic = mlp(nn.BatchNorm1d(5)), nn.Linear(3, 1)
        drawing, judging = optim.Adam(generator.parameters()), optim.Adam(critic.parameters())
        for step in range(1, 1000):
            descend(judging, critic(generator(tt.randn(4, 6))).mean())
            for each in critic.parameters():
                each.data.clamp_(-0.01, 0.01)
            if step % 5 == 0:
                descend(drawing, -critic(generator(tt.randn(4, 6))).mean())
        """,
    "a frozen body, and then all of it": """
        (model := mlp())[0].requires_grad_(False)
        descend(optim.SGD(model[1].parameters(), 0.1), model(tt.randn(2, 6)).sum())
        fit(model.requires_grad_(), batches(6))
        """,
    "an input that is optimized": """
        model, x = mlp(), tt.randn(2, 6, requires_grad=True)
        optimizer = optim.LBFGS([x])
        def closure():
            optimizer.zero_grad()
            (loss := model(x).square().sum()).backward()
            return loss
        for _ in range(3):
            optimizer.step(closure)
        """,
    "checkpointed activations": """
        from typedtensor.utils.checkpoint import checkpoint
        run = lambda layer, x: checkpoint(layer, x)
        fit(Sequences(nn.Sequential(nn.Linear(6, 6), nn.Dropout()), run), batches(6))
        """,
}


def form(case, which):
    return TOOLS + re.sub("«(.*?)¦(.*?)»", rf"\{which}", textwrap.dedent(case))


@pytest.mark.parametrize(
    ("code", "case"),
    [
        pytest.param(code, case, id=f"{code} {number}")
        for code, cases in MISTAKES.items()
        for number, case in enumerate(cases)
    ],
)
def test_a_mistake_is_named_and_its_correction_is_not(command, code, case):
    wrong = command(form(case, 1))
    [error] = wrong.errors
    assert error.startswith(f"{wrong.at('# here')}: error: ")
    assert error.endswith(f"[{code}]")
    assert wrong.status == 1
    right = command(form(case, 2))
    assert (right.status, right.errors) == (0, [])


@pytest.mark.parametrize("name", CORRECT)
def test_nothing_is_said_of_a_look_alike(command, name):
    result = command(form(CORRECT[name], 1))
    assert (result.status, result.errors) == (0, []), result.text
    assert "reached its end" in result.text
