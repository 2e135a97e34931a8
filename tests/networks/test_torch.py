"""Modules and tensors, held to brute force and to the module's own answers."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from brute import assert_values, brute_force
from PIL import Image
from scipy import sparse
from sklearn.linear_model import Ridge
from torch import nn

import shapbook as sb

X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4))).add_prefix("x")
PIXELS = np.random.default_rng(0).random((2, 6, 8, 3))


def network(*layers):
    torch.manual_seed(0)
    return nn.Sequential(*(layer() for layer in layers))


def dense():
    return network(
        lambda: nn.Linear(4, 8),
        lambda: nn.BatchNorm1d(8),
        nn.Tanh,
        nn.Dropout,
        lambda: nn.Linear(8, 2),
    )


def by_itself(module):
    """The module as a function of arrays, in 64 bits."""
    module = copy.deepcopy(module).double().eval()
    return lambda rows: module(torch.tensor(np.array(rows, float))).detach().numpy()


FORMS = {
    "frame": lambda t: t,
    "array": np.array,
    "tensor": lambda t: torch.tensor(t.to_numpy()),
    "with gradients": lambda t: torch.tensor(t.to_numpy()).float().requires_grad_(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_module_in_training_is_explained_as_evaluated_and_left_as_it_was(form, dtype):
    module, tracked = dense().to(dtype), []
    module[0].eval()
    state = copy.deepcopy(module.state_dict())
    truth = brute_force(by_itself(module), X[:3], X[-9:])
    module.register_forward_hook(lambda m, x, y: tracked.append(y.requires_grad))
    assert_values(sb.explain(module, form(X[:3]), form(X[-9:])), truth, 1e-6)
    assert [part.training for part in module] == [False, True, True, True, True]
    assert module.training and torch.is_grad_enabled() and not any(tracked)
    assert all(torch.equal(state[k], v) for k, v in module.state_dict().items())


def test_a_background_in_another_order_is_refused():
    with pytest.raises(ValueError, match="by position"):
        sb.explain(dense(), X[:3], X[-9:].iloc[:, ::-1])


def test_a_module_that_makes_its_own_tensors_gets_the_table():
    class OfArrays(nn.Module):
        def forward(self, rows):
            return torch.from_numpy(rows)[:, [0, 3]].prod(1)

    class OfFrames(nn.Module):
        def forward(self, rows):
            return torch.tensor((rows["x0"] * rows["x3"]).to_numpy())

    truth = brute_force(lambda t: t.x0 * t.x3, X[:3], X)
    assert_values(sb.explain(OfArrays(), X[:3].to_numpy(), X.to_numpy()), truth, 1e-12)
    assert_values(sb.explain(OfFrames(), X[:3].iloc[:, ::-1], X), truth, 1e-12)


def test_the_mode_comes_back_after_an_error():
    module = dense()
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        sb.explain(module, X.iloc[:, :3])
    assert module.training and module[3].training


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats(dtype):
    module, rows = nn.Linear(4, 1).to(dtype), torch.tensor(X.to_numpy()).to(dtype)
    e = sb.explain(module, rows)
    gaps = rows.double() - rows.double().mean(0)
    np.testing.assert_allclose(e.values, gaps * module.weight.detach(), atol=0.02)


def test_the_batch_goes_to_the_module_s_device():
    class Elsewhere(nn.Linear):
        def forward(self, rows):
            assert rows.device == self.weight.device
            return torch.ones(len(rows))

    assert (sb.explain(Elsewhere(4, 1, device="meta"), X).predictions == 1).all()


def test_integers_stay_codes_only_for_an_embedding():
    codes = (X.abs() * 2).astype(int)
    module = network(lambda: nn.Embedding(9, 2), nn.Flatten, lambda: nn.Linear(8, 1))
    truth = brute_force(
        lambda t: module(torch.tensor(t.to_numpy())).detach(), codes[:2], codes
    )
    assert_values(sb.explain(module, codes[:2], codes), truth, 1e-6)
    e = sb.explain(module, torch.tensor(codes.to_numpy()[:2]), codes.to_numpy(float))
    assert_values(e, truth, 1e-6)
    truth = brute_force(by_itself(module := dense()), codes[:2], codes)
    assert_values(sb.explain(module, codes[:2], codes), truth, 1e-6)


def test_other_models_take_tensors_too():
    rows = torch.tensor(X.to_numpy()).float()

    def function(batch):
        assert batch.dtype == torch.float32
        return batch[:, 0] * batch[:, 3].relu()

    truth = brute_force(lambda t: t.x0 * t.x3.clip(0), X[:3], X)
    for background in (rows, X.to_numpy(), sb.Marginal(rows)):
        assert_values(sb.explain(function, rows[:3], background), truth, 1e-6)
    explainer = sb.Explainer(Ridge().fit(X.to_numpy(), X.x1), rows)
    assert pickle.loads(pickle.dumps(explainer))(rows[0]).method == "linear"
    e = sb.explain_loss(function, rows, rows[:, 1], sb.Gaussian(rows), budget=200)
    np.testing.assert_allclose(e.predictions, (function(rows) - rows[:, 1]) ** 2, 1e-4)


def convolution(channels):
    return network(
        lambda: nn.Conv2d(channels, 4, 3),
        lambda: nn.BatchNorm2d(4),
        nn.Tanh,
        nn.Flatten,
        lambda: nn.Linear(96, 2),
    )


class ChannelsLast(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.transform = inner, lambda images: images.permute(0, 3, 1, 2)

    def forward(self, images):
        return self.inner(self.transform(images))


@pytest.mark.parametrize(
    ("channels", "form", "wrap"),
    [
        (3, lambda p: p, None),
        (3, lambda p: p, ChannelsLast),
        (3, lambda p: p, torch.jit.script),
        (3, lambda p: p.transpose(0, 3, 1, 2), None),
        (3, torch.tensor, None),
        (3, lambda p: torch.tensor(p).permute(0, 3, 1, 2), None),
        (3, lambda p: list(torch.tensor(p).float().permute(0, 3, 1, 2)), None),
        (1, lambda p: p[..., 0], None),
        (1, lambda p: torch.tensor(p[..., 0]), None),
        (1, lambda p: torch.tensor(p[:, None, ..., 0]), None),
    ],
)
@pytest.mark.parametrize("batch_size", [1, None])
def test_images_in_any_layout(channels, form, wrap, batch_size):
    module, image = convolution(channels), PIXELS[1, ..., :channels].transpose(2, 0, 1)
    regions = np.arange(48).reshape(6, 8) // 5 % 4
    row = pd.DataFrame([[True] * 4]).add_prefix("region ")
    truth = brute_force(
        lambda t: by_itself(module)(t.to_numpy()[:, None, regions] * image), row, ~row
    )
    model = wrap(module) if wrap else module
    options = {"regions": regions, "fill": 0, "batch_size": batch_size}
    _, e = sb.explain_image(model, form(PIXELS), **options)
    assert_values(e, truth, 1e-6)
    assert module.training and e.details["image"].shape == (6, 8, channels)


def test_what_a_module_cannot_take_is_named():
    with pytest.raises(TypeError, match="PIL images"):
        sb.explain_image(convolution(1), Image.new("L", (8, 6)))
    with pytest.raises(TypeError, match="sparse rows"):
        sb.explain(dense(), sparse.csr_array(X))
    with pytest.raises(TypeError, match="only numbers"):
        sb.explain(dense(), X.assign(x0="a"))
