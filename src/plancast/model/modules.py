"""The user's own torch modules: running them, and their weights in a model file."""

from typing import Any, Self

import numpy as np
import torch

from plancast.errors import ModelError
from plancast.model.wiring import Unit
from plancast.storage import Tree


class OwnModule(torch.nn.Module):
    """The user's module, fed raw inputs in its own type and on its own device."""

    def __init__(self, unit: Unit) -> None:
        super().__init__()
        assert isinstance(unit.predictor.network, torch.nn.Module)
        self.unit, self.outputs, self.module = unit, unit.outputs, unit.predictor.network
        last = list(self.module.named_parameters())[-1:]
        self.levels = [
            weight
            for name, weight in last
            if name.endswith("bias")
            and weight.requires_grad
            and weight.shape == self.outputs.shape[1:]
        ]

    def train(self, mode: bool = True) -> Self:
        """Frozen parts stay as they predict, or their batch norms would drift."""
        super().train(mode)
        for part in self.module.modules():
            weights = list(part.parameters())
            if weights and not any(each.requires_grad for each in weights):
                part.eval()
        return self

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        unit, like = self.unit, next(self.module.parameters(), torch.zeros(0))
        inputs = features[:, unit.inputs].reshape(
            len(features) * len(unit.inputs), *unit.input_shape
        )
        try:
            outputs = self.module(inputs.to(like)).reshape(len(features), unit.outputs.size)
        except (RuntimeError, ValueError, TypeError, AttributeError, IndexError) as error:
            raise ModelError(
                f"The network of {unit.predictor} must map inputs of shape {unit.input_shape} to "
                f"{unit.outputs.shape[1]} values a sample. It failed with: {error}"
            ) from error
        return outputs.double().cpu()

    @torch.no_grad()
    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.eval()(torch.tensor(features)).numpy()


def module_to_tree(module: torch.nn.Module) -> Tree:
    state = {name: tensor.detach().cpu() for name, tensor in module.state_dict().items()}
    return {
        "class": type(module).__name__,
        "is_linear": type(module) is torch.nn.Linear,
        # NumPy has no bfloat16, and float32 holds it exactly.
        "state": {
            k: (v.float() if v.dtype == torch.bfloat16 else v).numpy() for k, v in state.items()
        },
    }


def modules_from_tree(saved: list[Tree], networks: Any) -> list[torch.nn.Module]:
    """Load the weights into the given modules. A plain `Linear` need not be given."""
    given = (
        [networks] if isinstance(networks, torch.nn.Module) else list(dict.fromkeys(networks or ()))
    )
    own = [each for each in saved if not each["is_linear"]]
    if len(given) not in (len(saved), len(own)):
        needed = ", ".join(each["class"] for each in own or saved) or "none"
        raise ModelError(
            f"This model uses your own torch modules ({needed}), whose code is not in the file. "
            "Build them again, and pass them in this order: pc.load(path, networks=[...])."
        )
    modules, supply = [], iter(given)
    for each in saved:
        state = {name: torch.from_numpy(np.array(array)) for name, array in each["state"].items()}
        if each["is_linear"] and len(given) < len(saved):
            (outputs, inputs), dtype = state["weight"].shape, state["weight"].dtype
            module: Any = torch.nn.Linear(inputs, outputs, "bias" in state, dtype=dtype)
        else:
            module = next(supply)
        try:
            for name, tensor in module.state_dict(keep_vars=True).items():
                if name in state and state[name].dtype == torch.float64:  # or it would be rounded
                    tensor.data = tensor.data.double()
            module.load_state_dict(state)
        except (RuntimeError, AttributeError) as error:
            raise ModelError(
                f"The saved weights of {each['class']} do not fit what networks= gave. Build the "
                f"module as it was when saved. {error}"
            ) from error
        modules.append(module)
    return modules
