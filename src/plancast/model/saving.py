"""Predictors to and from the tree of a model file."""

from typing import Any

import numpy as np
import torch

from plancast.errors import ModelError
from plancast.model.outputs import Output
from plancast.model.predictor import Layer, Predictor
from plancast.model.trees import TreeStage
from plancast.model.wiring import Wiring
from plancast.storage import Tree


def predictors_to_tree(wiring: Wiring) -> Tree:
    """The user's modules are listed once each, since predictors may share them."""
    modules = list(
        dict.fromkeys(p.network for p in wiring.predictors if not isinstance(p.network, str))
    )
    return {
        "modules": [_module_to_tree(module) for module in modules],
        "predictors": [
            {
                "network": each.network
                if isinstance(each.network, str)
                else modules.index(each.network),
                "inputs": each.inputs,
                "outputs": [[o.field.name, o.entries, o.columns] for o in outputs],
                "options": {"start": each.start, "shared": each.shared, "hidden": each.hidden},
                "layers": each.layers if isinstance(each.network, str) else [],
                "trees": [stage.to_tree() for stage in each.trees],
            }
            for each, outputs in zip(wiring.predictors, wiring.outputs, strict=True)
        ],
    }


def predictors_from_tree(tree: Tree, forecasts: dict[str, Any], networks: Any) -> list[Predictor]:
    modules, predictors = _modules_from_tree(tree["modules"], networks), []
    for saved in tree["predictors"]:
        network = saved["network"]
        outputs = [Output(forecasts[name], *rest) for name, *rest in saved["outputs"]]
        predictor = Predictor(
            network if isinstance(network, str) else modules[network],
            saved["inputs"],
            outputs,
            **saved["options"],
        )
        if isinstance(network, str):
            predictor.layers = [Layer(*layer) for layer in saved["layers"]]
            predictor.trees = [TreeStage.from_tree(stage) for stage in saved["trees"]]
        predictors.append(predictor)
    return predictors


def _module_to_tree(module: torch.nn.Module) -> Tree:
    state = {name: tensor.detach().cpu() for name, tensor in module.state_dict().items()}
    return {
        "class": type(module).__name__,
        "is_linear": type(module) is torch.nn.Linear,
        # NumPy has no bfloat16, and float32 holds it exactly.
        "state": {
            k: (v.float() if v.dtype == torch.bfloat16 else v).numpy() for k, v in state.items()
        },
    }


def _modules_from_tree(saved: list[Tree], networks: Any) -> list[torch.nn.Module]:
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
            module.load_state_dict(state)
        except (RuntimeError, AttributeError) as error:
            raise ModelError(
                f"The saved weights of {each['class']} do not fit what networks= gave. Build the "
                f"module as it was when saved. {error}"
            ) from error
        modules.append(module)
    return modules
