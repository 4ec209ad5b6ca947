import hashlib
import json

import numpy as np
import onnx
import pytest

import motordiag
from motordiag import MotordiagError


def test_a_stored_model_keeps_its_verdict(stored_model, current):
    """Never retrain this model to make the test pass: users' models would break too."""
    verdict = stored_model.diagnose(current, sample_rate=2000)
    assert stored_model.metadata["format_version"] == 1
    assert (verdict.label, verdict.agreement) == ("healthy", 1.0)
    assert verdict.probabilities == pytest.approx(
        {"healthy": 0.63889, "bearing": 0.36111}, abs=1e-4
    )
    assert "weaker" in stored_model.diagnose(current / 10, sample_rate=2000).reason


def test_a_file_truncated_anywhere_is_rejected(stored_path, tmp_path):
    content = stored_path.read_bytes()
    for length in [*range(12), *range(12, len(content), 97), len(content) - 1]:
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        with pytest.raises(MotordiagError, match=r"cut.onnx: is (truncated|empty)"):
            motordiag.load(tmp_path / "cut.onnx")


def remove_card(model, card):
    card.clear()


def raise_version(model, card):
    card.update(format_version=99, novelty=1)


def rename_study(model, card):
    card["study"] = "..cli"


def rename_recipe_study(model, card):
    card["recipe"]["cut"]["study"] = "signature"


def rename_method(model, card):
    card["method"] = card["recipe"]["method"] = "os"


def add_class(model, card):
    card["classes"].append("other")


def add_external_data(model, card):
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")


def add_custom_operator(model, card):
    model.graph.node[0].domain = "com.example"


def add_function(model, card):
    model.functions.append(onnx.helper.make_function("", "Relu", ["x"], ["y"], [], []))


def nest_node(model, node):
    """Add `node`, whose output is `inner`, inside two levels of `If`."""
    helper, output = onnx.helper, node.output[0]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "condition"))
    for level in ("middle", "outer"):
        value = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        branch, output = helper.make_graph([node], level, [], [value]), level
        node = helper.make_node(
            "If", ["condition"], [level], then_branch=branch, else_branch=branch
        )
    model.graph.node.append(node)


def nest_external_data(model, card):
    tensor = onnx.numpy_helper.from_array(np.ones(1, np.float32))
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    nest_node(model, onnx.helper.make_node("Constant", [], ["inner"], value=tensor))


def nest_custom_operator(model, card):
    nest_node(model, onnx.helper.make_node("Custom", [], ["inner"], domain="com.example"))


def add_sparse_external_data(model, card):
    model.graph.sparse_initializer.add().values.data_location = onnx.TensorProto.EXTERNAL


def remove_initializer(model, card):
    del model.graph.initializer[0]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (remove_card, "not a motordiag model"),
        (raise_version, "format version 99, which is newer .* Upgrade"),
        (rename_study, "knows only thermal"),
        (rename_recipe_study, "is of the study 'signature'"),
        (rename_method, "--method-file"),
        (add_class, "`classes` does not match"),
        (add_external_data, "external data"),
        (add_custom_operator, "custom operators"),
        (add_function, "defines functions"),
        (nest_external_data, "external data"),
        (nest_custom_operator, "custom operators"),
        (add_sparse_external_data, "external data"),
        (remove_initializer, "damaged"),
    ],
)
def test_other_files_are_rejected(stored_path, tmp_path, corrupt, message):
    model = onnx.load(stored_path)
    card = json.loads(model.metadata_props[0].value)
    corrupt(model, card)
    onnx.helper.set_model_props(model, {"motordiag": json.dumps(card)} if card else {})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(MotordiagError, match=f"model.onnx: .*{message}"):
        motordiag.load(tmp_path / "model.onnx")


def test_nested_graphs_are_accepted(stored_path, current, tmp_path):
    model = onnx.load(stored_path)
    nest_node(model, onnx.helper.make_node("Constant", [], ["inner"], value_float=1.0))
    onnx.save(model, tmp_path / "model.onnx")
    verdict = motordiag.load(tmp_path / "model.onnx").diagnose(current, sample_rate=2000)
    assert verdict.label == "healthy"


def test_inspect_says_where_a_model_came_from(run_cli, stored_path):
    metadata = json.loads(run_cli("inspect", stored_path, "--json").stdout)
    assert (metadata["kind"], metadata["classes"]) == ("model", ["healthy", "bearing"])
    lines = run_cli("inspect", stored_path).stdout.splitlines()
    assert "trained on: simulated (simulated data): motordiag's simulated bench" in lines
    assert f"md5: {hashlib.md5(stored_path.read_bytes()).hexdigest()}" in lines
    assert "trained on: cwru" in run_cli("inspect", "bearing").stdout
