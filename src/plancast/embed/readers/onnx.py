"""Dense ONNX networks: one chain of nodes from the input to the output."""

from copy import deepcopy
from typing import Any

import numpy as np

from plancast.embed.forms import Affine, Form, Reading, Rectifier, Smooth
from plancast.embed.readers.common import refusal

NODES = "Export one chain of dense layers and activations; docs/embedding.md lists the operators."


def read_onnx(model: Any) -> Reading:
    from onnx import helper, numpy_helper
    from onnx.reference import ReferenceEvaluator

    model = deepcopy(model)
    graph, constants = model.graph, {}
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        constants[tensor.name] = array.astype(float) if array.dtype.kind == "f" else array
        tensor.CopyFrom(numpy_helper.from_array(constants[tensor.name], tensor.name))
    sources = [source for source in graph.input if source.name not in constants]
    if len(sources) != 1 or len(graph.output) != 1:
        raise refusal("An ONNX graph with several inputs or outputs", NODES)
    shape = [axis.dim_value for axis in sources[0].type.tensor_type.shape.dim]
    shape = [1, *shape[1:]] if len(shape) > 1 else shape
    size = width = int(np.prod(shape))
    if not shape or not size:
        raise refusal(
            "An ONNX graph whose input has no fixed size", "Export it with its input's shape."
        )

    forms: list[Form] = []
    current = sources[0].name
    for node in graph.node:
        options = {option.name: helper.get_attribute_value(option) for option in node.attribute}
        if node.op_type == "Constant" and "value" in options:
            constants[node.output[0]] = numpy_helper.to_array(options["value"])
            continue
        operands = [name for name in node.input if name]
        if node.op_type == "Identity" and operands[0] in constants:  # weights that are equal
            constants[node.output[0]] = constants[operands[0]]
            continue
        if node.op_type in ("Add", "Mul") and operands[0] in constants:
            operands.reverse()
        if operands[0] != current or not set(operands[1:]) <= constants.keys():
            raise refusal(f"An ONNX graph that branches at its {node.op_type} node", NODES)
        if form := _form(node.op_type, [constants[name] for name in operands[1:]], options, width):
            forms.append(form)
            width = len(form.bias) if isinstance(form, Affine) else width
        current = node.output[0]
    if current != graph.output[0].name:
        raise refusal("An ONNX graph whose last node is not its output", NODES)
    evaluator: Any = ReferenceEvaluator(model)

    def predict(X: np.ndarray) -> np.ndarray:
        feeds = [{sources[0].name: row.reshape(shape)} for row in X]
        return np.array([np.ravel(evaluator.run(None, feed)) for feed in feeds])

    return Reading(forms, size, predict)


def _form(operator: str, operands: list[Any], options: dict[str, Any], width: int) -> Form | None:
    match operator, operands:
        case "Gemm" | "MatMul", [matrix, *bias] if not options.get("transA"):
            weights = matrix if options.get("transB") else matrix.T
            if weights.shape[-1] == width:
                shift = options.get("beta", 1) * sum(bias)
                return Affine.of(options.get("alpha", 1) * weights, shift)
        case "Add" | "Sub", [shift] if shift.size in (1, width):
            return Affine.scaling(width, 1, shift if operator == "Add" else -shift)
        case "Mul" | "Div", [factor] if factor.size in (1, width):
            return Affine.scaling(width, factor if operator == "Mul" else 1 / factor)
        case "BatchNormalization", [gain, shift, mean, variance] if gain.size == width:
            factor = gain / np.sqrt(variance + options.get("epsilon", 1e-5))
            return Affine.scaling(width, factor, shift - factor * mean)
        case "Relu", []:
            return Rectifier()
        case "LeakyRelu", []:
            return Rectifier(options.get("alpha", 0.01))
        case "Sigmoid" | "Tanh" | "Softplus" | "Softmax", [] if options.get("axis") != 0:
            function: Any = operator.lower()
            return Smooth(function)
        case "Identity" | "Flatten" | "Reshape" | "Dropout", _:
            return None
    raise refusal(f"The ONNX operator {operator}, as this graph uses it,", NODES)
