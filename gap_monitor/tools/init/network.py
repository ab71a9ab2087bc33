"""The policy section: from the contract that was exported, or else from the network's width."""

from pathlib import Path

from gap_monitor.policy.importing import read_contract
from gap_monitor.policy.network import Network, load_onnx
from gap_monitor.tools.init.body import Body
from gap_monitor.tools.init.text import Draft, Guess
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import missing

_YAML = (".yaml", ".yml")
_BASE = ["base_linear_velocity", "base_angular_velocity", "projected_gravity"]
_JOINTS = ["joint_position", "joint_velocity", "last_action"]
_USUAL = {
    "MuJoCo Playground": [*_BASE, *_JOINTS, "goal"],
    "Isaac Lab": [*_BASE, "goal", *_JOINTS],
    "Unitree": [*_BASE[1:], "goal", *_JOINTS],
}


def draft_policy(file: Path, body: Body, draft: Draft) -> Draft:
    """Fill in ``policy``. Returns what its contract settles."""
    if not file.is_file():
        raise missing("policy", file)
    is_contract = file.suffix.lower() in _YAML
    network = _near(file, "policy.onnx", "*.onnx") if is_contract else file
    contract = file if is_contract else _near(file, "deploy.yaml", "*IO_descriptors.yaml")
    if network is None:
        raise InputError(f"there is no ONNX file beside {file}; give that to --policy instead")
    loaded = load_onnx(network)
    found = read_contract(contract or network, lambda: (body.joints, body.joints))
    policy = draft["policy"] = {"path": network}
    if contract:
        policy["contract"] = (
            contract if contract == file else Guess(contract, "it lies beside the policy")
        )
    if not found:
        policy.update(_guessed(loaded, body))
    return found


def _near(file: Path, *patterns: str) -> Path | None:
    folder = file.absolute().parent
    places = [
        folder,
        *(
            own / name
            for own in (folder, folder.parent)
            for name in ("params", "exported", "io_descriptors")
        ),
    ]
    return next(
        (
            found
            for pattern in patterns
            for place in places
            for found in sorted(place.glob(pattern))
        ),
        None,
    )


def _guessed(network: Network, body: Body) -> Draft:
    count, width = len(body.driven), next(iter(network.inputs.values())) or 0
    usual = (
        _USUAL
        if body.floats and body.joints
        else {"a fixed base": _JOINTS, "reaching": [*_JOINTS[:2], "goal", _JOINTS[2]]}
    )
    if body.rotors:
        usual = {"a drone": ["goal_error", *_BASE]}

    def size(terms: list[str]) -> int:
        return sum(count if t in _JOINTS or (t == "goal" and not body.floats) else 3 for t in terms)

    names = [
        name
        for name in usual
        if name != "MuJoCo Playground" or network.output == "continuous_actions"
    ]
    fitting = [name for name in names if width and width % size(usual[name]) == 0]
    name = (fitting or [name for name in names if size(usual[name]) < width] or names)[0]
    terms: list[object] = list(usual[name])
    if not fitting and size(usual[name]) < width:
        terms.append({"term": "unmeasured", "width": width - size(usual[name])})
    why = f"the file has no contract; this is usual for {name}. Copy order and scales from training"
    policy: Draft = {"observation": Guess(terms, why)}
    if fitting and width > size(usual[name]):
        policy["history"] = Guess(width // size(usual[name]), "steps, to fill the network's inputs")
    if body.joints:
        policy["default_pose"] = Guess(body.pose, "the model's first pose")
    return policy | {"action_scale": Guess(0.5, "command per unit of action, as in training")}
