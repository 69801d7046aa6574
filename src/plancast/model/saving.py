"""Predictors to and from the tree of a model file. Built-in ones need no torch."""

from typing import Any

from plancast.model.outputs import Output
from plancast.model.predictor import Layer, Predictor
from plancast.model.trees import TreeStage
from plancast.model.wiring import Wiring
from plancast.storage import Tree


def predictors_to_tree(wiring: Wiring) -> Tree:
    """The user's modules are listed once each, since predictors may share them."""
    modules = wiring.modules
    return {
        "modules": modules and _modules_to_tree(modules),
        "predictors": [
            {
                "network": each.network
                if isinstance(each.network, str)
                else modules.index(each.network),
                "inputs": each.inputs,
                "outputs": [[o.field.name, o.entries, o.columns] for o in each.resolved],
                "options": {"start": each.start, "shared": each.shared, "hidden": each.hidden},
                "layers": each.layers if isinstance(each.network, str) else [],
                "trees": [stage.to_tree() for stage in each.trees],
            }
            for each in wiring.predictors
        ],
    }


def predictors_from_tree(tree: Tree, forecasts: dict[str, Any], networks: Any) -> list[Predictor]:
    has_modules = tree["modules"] or networks is not None
    modules, predictors = _modules_from_tree(tree["modules"], networks) if has_modules else [], []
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


def _modules_to_tree(modules: list[Any]) -> list[Tree]:
    from plancast.model.modules import module_to_tree

    return list(map(module_to_tree, modules))


def _modules_from_tree(saved: list[Tree], networks: Any) -> list[Any]:
    from plancast.model.modules import modules_from_tree

    return modules_from_tree(saved, networks)
