"""Listing a model's weight files in another process. ``project/test_no_code.py`` has the traps."""

import subprocess
import sys

import pytest
from onnx import ModelProto, TensorProto

from gap_monitor.policy import weight_files
from gap_monitor.policy.list_weight_files import MAX_FIELDS
from gap_monitor.policy.weight_files import check_weight_files


def model_naming(location):
    model = ModelProto()
    tensor = model.graph.initializer.add(data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return model.SerializeToString()


def test_the_caller_never_imports_onnx():
    code = (
        "import sys; from gap_monitor.policy.weight_files import check_weight_files; "
        "check_weight_files(sys.stdin.buffer.read()); sys.exit('onnx' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=model_naming("weights"), check=True)


def test_only_a_new_model_that_may_name_a_file_needs_the_listing(monkeypatch, tmp_path):
    check_weight_files(model_naming("seen"))
    monkeypatch.setattr(weight_files, "_LISTING_SCRIPT", tmp_path / "missing.py")
    check_weight_files(model_naming("seen"))
    check_weight_files(ModelProto(doc_string="all weights inside").SerializeToString())
    with pytest.raises(ValueError, match="missing.py"):  # A listing that fails refuses the model.
        check_weight_files(model_naming("unseen"))


def test_a_name_that_is_no_text_is_still_judged():
    with pytest.raises(ValueError, match="outside its folder"):
        check_weight_files(model_naming("../??").replace(b"??", b"\xff\xfe"))


def test_a_model_of_too_many_fields_is_refused():
    one_empty_node = ModelProto(graph={"node": [{}]}).SerializeToString()
    with pytest.raises(ValueError, match=f"over the limit of {MAX_FIELDS} fields"):
        check_weight_files(model_naming("weights") + MAX_FIELDS * one_empty_node)
