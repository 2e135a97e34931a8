"""However a network is passed, it is left as it was."""

import copy
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from brute import assert_values, brute_force
from plain_calls import row_by_row, state_of
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

import shapbook as sb
from shapbook.models import network_state

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3))).add_prefix("x")
ROWS = torch.tensor(X.to_numpy()).float()


class Lora(nn.Linear):
    """As in loralib, evaluation mode merges an update into the weights."""

    def __init__(self):
        super().__init__(4, 4)
        self.update = nn.Parameter(torch.randn(4, 4))
        self.merged = False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -self.update.data if mode else self.update.data
            self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + (0 if self.merged else x @ self.update.T)


class Restless(nn.Linear):
    """It writes to a weight and two buffers, in evaluation mode too."""

    def __init__(self):
        super().__init__(4, 4)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("last", torch.zeros(0))

    def forward(self, x):
        self.calls += 1
        self.last = x.detach()
        self.weight.data.clamp_(-0.1, 0.1)
        return super().forward(x)


class Freezes(nn.Sequential):
    def train(self, mode=True):
        self[0].requires_grad_(not mode)
        return super().train(mode)


def network():
    torch.manual_seed(0)
    module = nn.Sequential(
        Freezes(nn.Linear(3, 4)),
        nn.BatchNorm1d(4),
        Lora(),
        nn.Dropout(),
        Lora().eval(),
        torch.ao.quantization.PerChannelMinMaxObserver(ch_axis=1),
        Restless(),
        nn.Linear(4, 1),
    )
    module[-1].weight.grad = torch.ones(1, 4)
    return module


class WithPredict(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def predict(self, rows):
        return self.inner(rows)


class WithProba(WithPredict):
    def predict_proba(self, rows):
        return self.inner(rows)[:, 0] / 100 + 0.5


class Wrapper:
    def __init__(self, inner):
        self.parts = {"networks": [inner]}

    def predict(self, rows):
        return self.parts["networks"][0](rows)


class InPlainList(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.members = [inner]

    def forward(self, rows):
        return self.members[0](rows)


SERVED = SimpleNamespace()


def served(rows):
    return SERVED.network(rows)


def through_a_global(module):
    SERVED.network = module
    return lambda rows: served(rows)


def with_backward(module):
    def function(rows):
        answer = module(rows)
        answer.sum().backward()
        return answer

    return function


PASSED = {
    "itself": lambda m: m,
    "forward": lambda m: m.forward,
    "__call__": lambda m: m.__call__,
    "own predict": WithPredict,
    "bound predict": lambda m: WithPredict(m).predict,
    "plain list": InPlainList,
}
IN_FUNCTIONS = {
    "closure": lambda m: lambda rows: m(rows),
    "wrapper": Wrapper,
    "default": lambda m: lambda rows, m=m: m(rows),
    "partial": lambda m: partial(nn.Module.__call__, m),
    "decorated": lambda m: torch.no_grad()(lambda rows: m(rows)),
    "global": through_a_global,
    "backward": with_backward,
}


@pytest.mark.parametrize("passed", PASSED.values(), ids=PASSED)
def test_it_is_explained_as_evaluated_and_left_as_it_was(passed):
    module = network()
    before = state_of(module)
    truth = brute_force(row_by_row(module, torch.float32), X[:1], X[3:])
    assert_values(sb.explain(passed(module), ROWS[:1], ROWS[3:]), truth, 1e-6)
    assert state_of(module) == before
    assert (module[2].merged, module[4].merged) == (False, True)


@pytest.mark.parametrize("passed", IN_FUNCTIONS.values(), ids=IN_FUNCTIONS)
def test_a_function_is_explained_as_its_user_calls_it(passed):
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 1))
    module[-1].weight.grad = torch.ones(1, 3)
    before = state_of(module)
    with pytest.raises(ValueError, match=r"module.eval\(\)"):
        sb.explain(passed(module), ROWS, ROWS)
    assert state_of(module) == before
    before = state_of(module.eval())
    truth = brute_force(row_by_row(module, torch.float32), X[:1], X[3:])
    assert_values(sb.explain(passed(module), ROWS[:1], ROWS[3:]), truth, 1e-6)
    assert state_of(module) == before


@pytest.mark.parametrize("setup", ["load", "eval", "double"])
def test_a_function_that_sets_its_network_up_on_first_use(setup):
    def fresh():
        return nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 1))

    trained, module, done = fresh(), fresh(), []
    trained(5 * ROWS)

    def function(rows):
        if not done:
            done.append(module.eval())
            if setup == "load":
                module.load_state_dict(trained.state_dict())
            elif setup == "double":
                module.double()
        return module(rows.to(module[-1].weight.dtype))

    e = sb.explain(function, ROWS, ROWS)
    np.testing.assert_allclose(e.predictions, function(ROWS).detach()[:, 0], atol=1e-6)
    assert not module.training
    assert setup != "load" or module[0].running_mean.equal(trained[0].running_mean)


def test_a_cache_stays_in_step_with_its_key():
    class Caches(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("slopes", torch.zeros(3))
            self.built = {}

        def forward(self, rows):
            if not self.built:
                self.slopes = torch.arange(3.0)
                self.built["slopes"] = True
            return rows @ self.slopes

    e = sb.explain(module := Caches(), ROWS, ROWS)
    np.testing.assert_allclose(e.predictions, ROWS @ torch.arange(3.0), atol=1e-6)
    np.testing.assert_allclose(module(ROWS), e.predictions, atol=1e-6)


DOORS = {
    "Explainer": lambda m: sb.Explainer(m, ROWS)(ROWS),
    "interactions": lambda m: sb.explain_interactions(m, ROWS, ROWS),
    "loss": lambda m: sb.explain_loss(m, ROWS, X.x0.to_numpy(), ROWS),
    "probability": lambda m: sb.explain(WithProba(m), ROWS, ROWS),
    "image": lambda m: sb.explain_image(
        nn.Sequential(nn.Flatten(), m), [ROWS[:1]], regions=3
    ),
}


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)
def test_every_door_leaves_it_as_it_was_also_after_an_error(door, fails):
    module, calls = network(), []

    def fail(*_):
        calls.append(1)
        if len(calls) > 1:
            raise LookupError("Out of order.")

    before = state_of(module)
    if fails:
        module.register_forward_hook(fail)
        with pytest.raises(LookupError, match="Out of order"):
            door(module)
    else:
        door(module)
    assert state_of(module) == before


@pytest.mark.parametrize("passed", [lambda m: m, lambda m: m.forward])
@pytest.mark.parametrize(
    "convert", [torch.jit.script, partial(torch.compile, backend="eager")]
)
def test_a_scripted_or_compiled_module_in_training(convert, passed):
    source = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 1))
    expected = row_by_row(source, torch.float32)(X)
    module = convert(source)
    before = state_of(module)
    e = sb.explain(passed(module), ROWS, ROWS)
    np.testing.assert_allclose(e.predictions, expected[:, 0], atol=1e-6)
    assert state_of(module) == before


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_network_in_a_step_of_a_pipeline(method):
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2), nn.Tanh())

    def embed(rows):
        return (
            module.eval()(torch.tensor(np.array(rows, "f4"))).detach().double().numpy()
        )

    model = make_pipeline(FunctionTransformer(embed), Ridge()).fit(X, X.x0)
    embedded = row_by_row(module, torch.float32)
    truth = brute_force(lambda rows: model[-1].predict(embedded(rows)), X[:1], X[3:])
    before = state_of(module)
    assert_values(sb.explain(model, X[:1], X[3:], method=method), truth, 1e-6)
    assert state_of(module) == before


def test_a_network_too_large_to_copy_keeps_the_weights_that_are_written(monkeypatch):
    monkeypatch.setattr(network_state, "MAX_COPIED_WEIGHTS", 0)
    module = nn.Sequential(nn.Embedding(9, 4, max_norm=0.5), Lora(), nn.Flatten())
    before, codes = state_of(module), (X.abs() * 3).astype(int)
    sb.explain(module, codes, codes)
    assert state_of(module) == before


def test_a_hidden_state_that_is_no_buffer():
    class Remembers(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = torch.zeros(())

        def forward(self, rows):
            self.hidden = self.hidden + 1
            return rows.sum(1) * self.hidden

    module = Remembers()
    e = sb.explain(module, ROWS, ROWS)
    np.testing.assert_allclose(e.values, X - X.mean(), atol=1e-6)
    assert module.hidden == 0


def test_training_goes_on_as_if_nothing_had_happened():
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), Lora())
    untouched = copy.deepcopy(module)
    for network in (module, untouched):
        loss = network(ROWS).square().sum()
        if network is module:
            sb.explain(module, ROWS, ROWS)
        loss.backward()
    assert state_of(module)["gradients"] == state_of(untouched)["gradients"]
