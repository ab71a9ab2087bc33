"""The leg as a URDF."""


def link(name, mass, mesh=""):
    shape = f'<geometry><mesh filename="{mesh}"/></geometry>'
    meshes = f"<visual>{shape}</visual><collision>{shape}</collision>" * bool(mesh)
    inertia = '<inertia ixx=".01" iyy=".01" izz=".001" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="0 0 -.15"/><mass value="{mass}"/>{inertia}</inertial>'
    return f'<link name="{name}">{inertial * bool(mass)}{meshes}</link>'


def joint(name, parent, child, kind="revolute", more=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        '<origin xyz="0 0 -.3"/><axis xyz="0 1 0"/><dynamics damping=".1"/>'
        f'<limit lower="-3" upper="3" effort="50" velocity="9"/>{more}</joint>'
    )


def urdf(mesh="", mass=1, more=""):
    links = link("stand", 0) + link("upper", mass, mesh) + link("lower", 0.5)
    joints = joint("hip", "stand", "upper", "continuous") + joint("knee", "upper", "lower")
    extras = '<gazebo><sensor:camera name="a"/></gazebo><ros2_control name="b"><joint name="hip"/></ros2_control>'  # noqa: E501
    return f'<?xml version="1.0"?>\n<robot name="leg">{links}{joints}{more}{extras}</robot>'


SERVOS = {"mode": "position", "kp": [20, 10], "kd": [1, 0.5]}
