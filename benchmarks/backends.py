"""Compare mtqe's torch path with ONNX Runtime, OpenVINO and CTranslate2, on an idle CPU.

python benchmarks/backends.py MODEL [--rows N] [--only NAME...]

Each runs the encoder of the same Mono model on the same sorted batches, under mtqe's own heads.
The error is the score's, against mtqe in fp32. It needs these in the environment:

    pip install onnx onnxruntime ctranslate2
    pip install --no-deps openvino nncf natsort pydot tabulate ninja   # Leaves out their telemetry.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from common import hardware, print_table
from torch import Tensor, nn

from mtqe.labels.labelled import LabelledPairs
from mtqe.models import loading
from mtqe.models.encoder.backbones import XLMR, XLMRLayer
from mtqe.models.encoder.tokenizer import Sequences
from mtqe.models.inference import InferenceNetwork
from mtqe.models.model import predict
from mtqe.opening import open_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
CPU = torch.device("cpu")
Run = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From padded embeddings and their mask.
Batches = list[tuple[np.ndarray, np.ndarray]]


def fused_projection(layer: XLMRLayer) -> tuple[Tensor, Tensor]:
    weight = torch.cat([layer.query.weight, layer.key.weight, layer.value.weight])
    return weight, torch.cat([layer.query.bias, 0 * layer.query.bias, layer.value.bias])


def onnx_graph(encoder: XLMR, path: Path) -> None:
    """The layers as ONNX Runtime's own fused operators, which is the most its optimiser finds."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []

    def node(operator: str, *inputs: str | Tensor, **attributes: object) -> str:
        names = [x if isinstance(x, str) else f"w{len(nodes)}-{n}" for n, x in enumerate(inputs)]
        for name, x in zip(names, inputs, strict=True):
            if isinstance(x, Tensor):
                constants.append(numpy_helper.from_array(x.contiguous().numpy(), name))
        domain, name = "" if operator == "MatMul" else "com.microsoft", f"y{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [name], name, domain=domain, **attributes))
        return name

    def added(x: str, skip: str, linear: nn.Linear, norm: nn.LayerNorm) -> str:
        inputs = node("MatMul", x, linear.weight.T), skip, norm.weight, norm.bias, linear.bias
        return node("SkipLayerNormalization", *inputs, epsilon=norm.eps)

    x = "x"
    for layer in encoder.layers:
        weight, bias = fused_projection(layer)
        attended = node("Attention", x, weight.T, bias, "mask", num_heads=layer.heads)
        x = added(attended, x, layer.out, layer.attention_norm)
        inner = node("BiasGelu", node("MatMul", x, layer.ff_in.weight.T), layer.ff_in.bias)
        x = added(inner, x, layer.ff_out, layer.ff_norm)
    shape, value = ["pairs", "tokens", encoder.norm.weight.numel()], helper.make_tensor_value_info
    inputs = [value("x", TensorProto.FLOAT, shape), value("mask", TensorProto.INT32, shape[:2])]
    graph = helper.make_graph(
        nodes, "xlmr", inputs, [value(x, TensorProto.FLOAT, shape)], constants
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=operators, ir_version=9), path)


def onnx_runtime(encoder: XLMR, folder: Path, _: Batches) -> Iterator[tuple[str, Run]]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    onnxruntime.disable_telemetry_events()
    onnx_graph(encoder, folder / "fp32")
    quantize_dynamic(
        folder / "fp32",
        folder / "int8",
        per_channel=True,
        reduce_range=not torch.cpu._is_vnni_supported(),
        extra_options={"DefaultTensorType": 1},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    for precision in ("fp32", "int8"):
        session = onnxruntime.InferenceSession(folder / precision, options)
        yield precision, lambda x, mask, own=session: own.run(None, {"x": x, "mask": mask})[0]


class Padded(nn.Module):
    """The layers on a padded batch, for tracing."""

    def __init__(self, encoder: XLMR) -> None:
        super().__init__()
        self.layers = encoder.layers

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        bias = (mask[:, None, None, :].float() - 1) * 1e4
        for layer in self.layers:
            shape = x.shape[0], x.shape[1], layer.heads, -1
            projections = (one(x) for one in (layer.query, layer.key, layer.value))
            heads = (one.view(shape).transpose(1, 2) for one in projections)
            attended = F.scaled_dot_product_attention(*heads, bias).transpose(1, 2).flatten(2)
            x = layer.attention_norm(x + layer.out(attended))
            x = layer.ff_norm(x + layer.ff_out(F.gelu(layer.ff_in(x))))
        return x


def open_vino(encoder: XLMR, _: Path, typical: Batches) -> Iterator[tuple[str, Run]]:
    """Its int8 is NNCF's static quantisation for Transformers, which includes SmoothQuant."""
    import nncf
    import openvino

    example = tuple(map(torch.from_numpy, typical[0]))
    shapes = [[-1, -1, example[0].shape[2]], [-1, -1]]
    model = openvino.convert_model(Padded(encoder), example_input=example, input=shapes)
    settings = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": "f32"}
    for precision in ("fp32", "int8"):
        if precision == "int8":
            model = nncf.quantize(
                model, nncf.Dataset(typical), model_type=nncf.ModelType.TRANSFORMER
            )
        compiled = openvino.compile_model(model, "CPU", settings)
        yield precision, lambda *inputs, own=compiled: own(inputs)[0]


def ctranslate2(encoder: XLMR, folder: Path, _: Batches) -> Iterator[tuple[str, Run]]:
    """It takes ids, and looks their embeddings up itself."""
    import ctranslate2
    from ctranslate2 import specs

    def copy(spec: object, module: nn.Module) -> None:
        names = ("gamma", "beta") if isinstance(module, nn.LayerNorm) else ("weight", "bias")
        for name, value in zip(names, (module.weight, module.bias), strict=True):
            setattr(spec, name, value.numpy())

    first = encoder.layers[0]
    spec = specs.TransformerEncoderSpec(
        len(encoder.layers),
        first.heads,
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    spec.scale_embeddings, spec.embeddings[0].weight = False, encoder.words.weight.numpy()
    positions = encoder.positions.weight[encoder.first_position :] + encoder.segments.weight[0]
    spec.position_encodings.encodings = positions.numpy()
    copy(spec.layernorm_embedding, encoder.norm)
    for own, layer in zip(spec.layer, encoder.layers, strict=True):
        attention = own.self_attention
        attention.linear[0].weight, attention.linear[0].bias = map(
            Tensor.numpy, fused_projection(layer)
        )
        copy(attention.linear[1], layer.out)
        copy(attention.layer_norm, layer.attention_norm)
        copy(own.ffn.linear_0, layer.ff_in)
        copy(own.ffn.linear_1, layer.ff_out)
        copy(own.ffn.layer_norm, layer.ff_norm)
    whole = specs.TransformerEncoderModelSpec(spec)
    whole.register_vocabulary(list(map(str, range(len(encoder.words.weight)))))
    whole.config.unk_token, whole.config.layer_norm_epsilon = "3", encoder.norm.eps
    whole.validate()
    whole.optimize("float32")
    whole.save(str(folder))
    for precision, kind in {"fp32": "float32", "int8": "int8"}.items():
        model = ctranslate2.Encoder(
            str(folder), compute_type=kind, intra_threads=torch.get_num_threads()
        )

        def run(ids: np.ndarray, mask: np.ndarray, own: ctranslate2.Encoder = model) -> np.ndarray:
            rows = [row[: real.sum()].tolist() for row, real in zip(ids, mask, strict=True)]
            return np.array(own.forward_batch(rows).last_hidden_state)

        yield precision, run


class Foreign(nn.Module):
    """Another back end, in the place of a model's encoder."""

    def __init__(self, encoder: XLMR, run: Run, takes_ids: bool) -> None:
        super().__init__()
        self.encoder, self.run, self.takes_ids = encoder, run, takes_ids

    def inputs(self, text: Sequences) -> tuple[np.ndarray, np.ndarray]:
        layout = text.layout
        if self.takes_ids:
            return layout.pad(text.ids[:, None])[:, :, 0].numpy(), layout.real.numpy()
        return layout.pad(self.encoder.embed(text)).numpy(), layout.real.int().numpy()

    def forward(self, text: Sequences, every: bool) -> list[Tensor]:
        return [text.layout.unpad(torch.from_numpy(self.run(*self.inputs(text))))]


PEERS = {"onnxruntime": onnx_runtime, "openvino": open_vino, "ctranslate2": ctranslate2}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="mlqe-da/ro-en/dev")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    rows = LabelledPairs.read([arguments.data], None)
    model = loading.load(open_model(arguments.model))
    pairs = model.encode(rows.sources[: arguments.rows], rows.translations[: arguments.rows])
    reader = model.network.requires_grad_(False).readers[0]
    encoder = reader.encoder
    print(hardware())

    def networks() -> Iterator[tuple[str, nn.Module]]:
        for precision in ("fp32", "int8"):
            copy = deepcopy(model, {id(weight): weight for weight in model.network.parameters()})
            yield f"mtqe, {precision}", InferenceNetwork(copy, CPU, precision)
        embedded = Foreign(encoder, print, False).inputs
        typical = [embedded(pairs.batch(np.arange(n, n + 4)).parts[0]) for n in range(0, 32, 4)]
        for name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                for precision, run in PEERS[name](encoder, Path(folder), typical):
                    reader.encoder = Foreign(encoder, run, name == "ctranslate2")
                    yield f"{name}, {precision}", model.network

    def measured() -> Iterator[list[str]]:
        exact, budget = None, 0
        for name, network in networks():
            seconds, budget = [], budget or network.batch_tokens
            for _ in range(arguments.rounds):
                started = time.perf_counter()
                scores = model.label.scale * predict(network, pairs, CPU, budget)["score"]
                seconds.append(time.perf_counter() - started)
            errors = np.abs(scores - (exact := scores if exact is None else exact))
            speed = f"{pairs.pairs / min(seconds):.1f}"
            yield [name, speed, f"{errors.mean():.4f}", f"{errors.max():.4f}"]

    print_table(["back end", "pairs/s", "mean error", "largest error"], measured())


if __name__ == "__main__":
    main()
