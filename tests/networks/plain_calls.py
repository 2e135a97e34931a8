"""What a user's own calls give, and what a network holds, to compare against."""

import copy

import numpy as np
import pandas as pd
import torch
from brute import brute_force


def state_of(module):
    """All that makes up a module's state, in values that compare bit for bit."""

    def bits(tensor):
        if tensor is None:
            return None
        flat = tensor.detach().flatten().clone()
        return tensor.dtype, tensor.shape, flat.view(torch.uint8).tolist()

    tensors = dict([*module.named_parameters(), *module.named_buffers()])
    return {
        "values": {name: bits(tensor) for name, tensor in tensors.items()},
        "objects": {name: id(tensor) for name, tensor in tensors.items()},
        "modes": [getattr(part, "training", None) for part in module.modules()],
        "gradients": [(p.requires_grad, bits(p.grad)) for p in module.parameters()],
    }


def row_by_row(module, dtype):
    """A function of tables that sends each row alone to a fresh, evaluated copy."""

    def function(table):
        answers = []
        for row in np.asarray(table):
            fresh = copy.deepcopy(module)
            fresh.eval()
            answers.append(fresh(torch.tensor(row[None]).to(dtype))[0].detach())
        return torch.stack(answers).double().numpy()

    return function


def text_values(answer, text, fill=""):
    """Brute force for a text of distinct words, from `answer` for one text."""
    row = pd.DataFrame([text.split()], columns=text.split())
    return brute_force(
        lambda table: np.array([answer(" ".join(some)) for some in table.to_numpy()]),
        row,
        row.map(lambda word: fill),
    )


def image_values(answer, image, regions, filled):
    """Brute force for an image, from `answer` for one. `regions` broadcasts to it."""
    row = pd.DataFrame([[True] * (regions.max() + 1)]).add_prefix("region ")

    def function(table):
        masked = (np.where(kept[regions], image, filled) for kept in table.to_numpy())
        return np.array([answer(one.astype(image.dtype)) for one in masked])

    return brute_force(function, row, ~row)
