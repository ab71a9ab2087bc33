"""The leg as a URDF."""

#: The config's ``actuators`` section for the leg, as a URDF has no gains.
SERVOS = {"mode": "position", "kp": [20, 10], "kd": [1, 0.5]}


def link(name, mass, mesh=""):
    """A link of ``mass`` kg. With a mass of 0 it has no inertial element."""
    content = ""
    if mass:
        inertia = '<inertia ixx=".01" iyy=".01" izz=".001" ixy="0" ixz="0" iyz="0"/>'
        content += f'<inertial><origin xyz="0 0 -.15"/><mass value="{mass}"/>{inertia}</inertial>'
    if mesh:
        shape = f'<geometry><mesh filename="{mesh}"/></geometry>'
        content += f"<visual>{shape}</visual><collision>{shape}</collision>"
    return f'<link name="{name}">{content}</link>'


def joint(name, parent, child, kind="revolute", extra_xml=""):
    """A joint about y, 0.3 m below its parent."""
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        '<origin xyz="0 0 -.3"/><axis xyz="0 1 0"/><dynamics damping=".1"/>'
        f'<limit lower="-3" upper="3" effort="50" velocity="9"/>{extra_xml}</joint>'
    )


def urdf(mesh="", mass=1, extra_xml=""):
    """The whole robot. ``mesh`` and ``mass``, in kg, are the upper link's."""
    links = link("stand", 0) + link("upper", mass, mesh) + link("lower", 0.5)
    joints = joint("hip", "stand", "upper", "continuous") + joint("knee", "upper", "lower")
    extras = (
        '<gazebo><sensor:camera name="a"/></gazebo>'
        '<ros2_control name="b"><joint name="hip"/></ros2_control>'
    )
    return f'<?xml version="1.0"?>\n<robot name="leg">{links}{joints}{extra_xml}{extras}</robot>'
