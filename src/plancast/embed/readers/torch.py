"""Dense torch networks, as they compute in evaluation mode and in float64."""

from copy import deepcopy
from typing import Any

import numpy as np

from plancast.embed.forms import Affine, Form, Reading, Rectifier, Smooth
from plancast.embed.readers.common import refusal

LAYERS = (
    "Use a torch.nn.Sequential of Linear, ReLU, LeakyReLU, BatchNorm1d, Dropout, Flatten, "
    "Sigmoid, Tanh, Softplus and Softmax."
)


def read_torch(module: Any) -> Reading:
    import torch

    try:
        network = deepcopy(module).cpu().double().eval().requires_grad_(False)
    except (RuntimeError, ValueError) as error:
        raise refusal("A scripted, lazy or hooked network", LAYERS) from error
    forms = _forms(network)
    sizes = [form.weights.shape[1] for form in forms if isinstance(form, Affine)]
    if not sizes:
        raise refusal("A network with no Linear layer", LAYERS)

    def predict(X: np.ndarray) -> np.ndarray:
        # One sample at a time, as Flatten(0) would join them.
        return np.array([network(torch.tensor(row[None])).numpy().ravel() for row in X])

    return Reading(forms, sizes[0], predict)


def _forms(layer: Any) -> list[Form]:
    from torch import nn

    # A subclass or a hook could compute anything.
    name = type(layer).__name__
    if layer._forward_hooks or layer._forward_pre_hooks:
        raise refusal(f"A {name} with forward hooks", "Remove the hooks.")
    match type(layer).forward:
        case nn.Sequential.forward:
            return [form for child in layer for form in _forms(child)]
        case nn.Linear.forward:
            bias = 0 if layer.bias is None else layer.bias.numpy()
            return [Affine.of(layer.weight.numpy(), bias)]
        case nn.BatchNorm1d.forward if name == "BatchNorm1d" and layer.running_mean is not None:
            gain, shift = (layer.weight, layer.bias) if layer.affine else (1, 0)
            factor = gain / (layer.running_var + layer.eps).sqrt()
            shift = np.asarray(shift - factor * layer.running_mean)
            return [Affine.scaling(layer.num_features, factor.numpy(), shift)]
        case nn.Dropout.forward | nn.Identity.forward:
            return []
        case nn.Flatten.forward if layer.start_dim in (0, 1):
            return []
        case nn.ReLU.forward:
            return [Rectifier()]
        case nn.LeakyReLU.forward:
            return [Rectifier(layer.negative_slope)]
        case nn.Sigmoid.forward:
            return [Smooth("sigmoid")]
        case nn.Tanh.forward:
            return [Smooth("tanh")]
        case nn.Softplus.forward if layer.threshold >= 20:  # the jump there is then below 1e-8
            return [Smooth("softplus", layer.beta)]
        case nn.Softmax.forward if layer.dim != 0:
            return [Smooth("softmax")]
    raise refusal(f"{name}({layer.extra_repr()})", LAYERS)
