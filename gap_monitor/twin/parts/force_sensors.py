"""Sensors of force: an accelerometer, force-torque sensors, and sensors of contact.

They measure no state, so they never correct the twin. Each is predicted by sensors that are added
to the MuJoCo model. A robot has those whose signals its config declares.
"""

from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.entries import without_axis
from gap_monitor.config.schema import Config
from gap_monitor.config.touch import CONTACT_QUANTITIES, TAXELS, WRENCH_QUANTITIES
from gap_monitor.twin.parts.base import Signal, declared_names
from gap_monitor.twin.residuals import FORCE_SENSOR
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

ACCELERATION = "base/linear_acceleration"
#: A sensor reads its mean over this many s. Real ones filter, and MuJoCo's contacts start sharply.
AVERAGING_TIME = 0.01
#: A contact switch closes at this force, in N.
SWITCH_FORCE = 1.0

_PREFIX = "gap_monitor/"  # Of the names that are added to the model.
_SENSOR, _OBJECT = mujoco.mjtSensor, mujoco.mjtObj
#: The parameters of MuJoCo's contact sensor for one net force and its centre, in the world's axes.
_NET_FORCE_AND_CENTRE = (
    1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
    | 1 << int(mujoco.mjtConDataField.mjCONDATA_POS),
    3,
    1,
)


class ContactSensor(NamedTuple):
    """A force sensor or a switch on a foot or a finger, or a tactile pad."""

    name: str  # Of a site, a geom or a body.
    quantities: tuple[str, ...]  # Of its channels. The first is ``normal_force`` or ``contact``.


class DeclaredSensors(NamedTuple):
    has_accelerometer: bool
    wrenches: tuple[str, ...]  # The site of each force-torque sensor.
    contacts: tuple[ContactSensor, ...]
    objects: tuple[str, ...]  # The free bodies whose pose is measured.

    @classmethod
    def of(cls, config: Config) -> "DeclaredSensors":
        names = declared_names(config, "state")
        wrenches: dict[str, None] = {}
        by_contact: dict[str, set[str]] = {}
        for name in names:
            part, _, quantity = name.rpartition("/")
            if without_axis(quantity) in WRENCH_QUANTITIES:
                wrenches[part] = None
            elif quantity in (*CONTACT_QUANTITIES, TAXELS):
                by_contact.setdefault(part, set()).add(quantity)
        return cls(
            has_accelerometer=ACCELERATION in map(without_axis, names),
            wrenches=tuple(wrenches),
            contacts=tuple(ContactSensor(name, _channels(q)) for name, q in by_contact.items()),
            objects=tuple(dict.fromkeys(s.body for s in config.state if s.body != "base")),
        )

    def __bool__(self) -> bool:
        return bool(self.has_accelerometer or self.wrenches or self.contacts)


def _channels(declared: set[str]) -> tuple[str, ...]:
    has_moments = not declared.isdisjoint((TAXELS, "moment_x", "moment_y"))
    forces = ("normal_force", "moment_x", "moment_y")[: 3 if has_moments else 1]
    has_force = has_moments or "normal_force" in declared
    return (*(forces if has_force else ()), *(("contact",) if "contact" in declared else ()))


class TwinForces(NamedTuple):
    """What the twin's sensors of force read at the end of a simulation."""

    readings: Floats  # (channels,), in the order of ``ForceSensors.signals``.
    #: The rest are means over the last control period, as each new command jolts the forces.
    mean_readings: Floats
    #: (wrenches, 3) m/s², along each force-torque sensor's axes: at its tool's centre of mass.
    specific_forces: Floats
    objects: Floats  # (contacts, objects, 3) m: where each object is, in each sensor's frame.


def add_force_sensors(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    config: Config,
    declared: DeclaredSensors,
    base_name: str | None,
) -> None:
    """Add to ``spec`` the MuJoCo sensors that ``ForceSensors`` reads.

    ``model`` is what ``spec`` compiled to before any edit.
    """

    def add(
        name: str, kind: mujoco.mjtSensor, on: tuple[mujoco.mjtObj, str], **more: object
    ) -> None:
        spec.add_sensor(name=_PREFIX + name, type=kind, objtype=on[0], objname=on[1], **more)

    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    if declared.has_accelerometer:
        if not base_name:
            raise InputError(f"{ACCELERATION} can be compared only on a base that floats")
        site = config.base.site or base_name
        if not spec.site(site) and (body := spec.body(site)):
            site = body.add_site(name=f"{_PREFIX}imu").name
        add(ACCELERATION, _SENSOR.mjSENS_ACCELEROMETER, (_OBJECT.mjOBJ_SITE, site))
    for site in declared.wrenches:
        if not spec.site(site):
            problem = unknown("site", site, _names(spec.sites))
            raise InputError(
                f"a force-torque sensor needs a site on its tool's first body: {problem}"
            )
        add(f"{site}/force", _SENSOR.mjSENS_FORCE, (_OBJECT.mjOBJ_SITE, site))
        add(f"{site}/torque", _SENSOR.mjSENS_TORQUE, (_OBJECT.mjOBJ_SITE, site))
        centre = _add_site_at_tool_centre(spec, model, site)
        add(f"{site}/specific_force", _SENSOR.mjSENS_ACCELEROMETER, (_OBJECT.mjOBJ_SITE, centre))
    for name, quantities in declared.contacts:
        touching, frame = _contact_elements(spec, name, needs_site="moment_x" in quantities)
        add(f"{name}/net", _SENSOR.mjSENS_CONTACT, touching, intprm=_NET_FORCE_AND_CENTRE)
        add(f"{name}/position", _SENSOR.mjSENS_FRAMEPOS, frame)
        add(f"{name}/x", _SENSOR.mjSENS_FRAMEXAXIS, frame)
        add(f"{name}/y", _SENSOR.mjSENS_FRAMEYAXIS, frame)
        add(f"{name}/z", _SENSOR.mjSENS_FRAMEZAXIS, frame)
        for body in filter(spec.body, declared.objects):
            relative = {"reftype": frame[0], "refname": frame[1]}
            add(f"{name}/{body}", _SENSOR.mjSENS_FRAMEPOS, (_OBJECT.mjOBJ_XBODY, body), **relative)


def _add_site_at_tool_centre(spec: mujoco.MjSpec, model: mujoco.MjModel, sensor: str) -> str:
    """Add a site with the sensor's axes, at the centre of mass of all that it carries."""
    data, site = mujoco.MjData(model), model.site(sensor)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    tool = data.body(site.bodyid[0])
    centre = (tool.subtree_com - tool.xpos) @ tool.xmat.reshape(3, 3)
    name = f"{_PREFIX}{sensor}/centre"
    spec.site(sensor).parent.add_site(name=name, pos=centre, quat=site.quat)
    return name


def _contact_elements(
    spec: mujoco.MjSpec, name: str, *, needs_site: bool
) -> tuple[tuple[mujoco.mjtObj, str], tuple[mujoco.mjtObj, str]]:
    """What a sensor of contact feels the contacts of, and what gives it its frame."""
    if site := spec.site(name):
        site.parent.name = site.parent.name or f"{_PREFIX}{name}"
        return (_OBJECT.mjOBJ_BODY, site.parent.name), (_OBJECT.mjOBJ_SITE, name)
    if needs_site:
        raise InputError(f"a tactile pad needs a site: {unknown('site', name, _names(spec.sites))}")
    if spec.geom(name):
        return (_OBJECT.mjOBJ_GEOM, name), (_OBJECT.mjOBJ_GEOM, name)
    if spec.body(name):
        return (_OBJECT.mjOBJ_BODY, name), (_OBJECT.mjOBJ_XBODY, name)
    valid = _names([*spec.sites, *spec.geoms, *spec.bodies[1:]])
    raise InputError(f"a sensor of contact: {unknown('site, geom or body', name, valid)}")


def _names(elements: Iterable[mujoco.MjsSite]) -> list[str]:
    return [element.name for element in elements if element.name]


class ForceSensors:
    """The channels of all sensors of force, on a model that ``add_force_sensors`` has prepared."""

    def __init__(self, model: mujoco.MjModel, declared: DeclaredSensors, rate: float) -> None:
        self.declared, self._period = declared, 1 / rate
        self._slices = {
            sensor.name.removeprefix(_PREFIX): slice(sensor.adr[0], sensor.adr[0] + sensor.dim[0])
            for sensor in map(model.sensor, range(model.nsensor))
        }
        #: The id of the body on which each sensor of contact is.
        self.contact_bodies = [
            int(
                model.geom_bodyid[net.objid[0]]
                if net.objtype[0] == _OBJECT.mjOBJ_GEOM
                else net.objid[0]
            )
            for net in (model.sensor(f"{_PREFIX}{name}/net") for name, _ in declared.contacts)
        ]
        vectors = [(ACCELERATION, "m/s²")] if declared.has_accelerometer else []
        for site in declared.wrenches:
            vectors += [
                (f"{site}/{quantity}", unit) for quantity, unit in WRENCH_QUANTITIES.items()
            ]
        units = {f"{name}_{axis}": unit for name, unit in vectors for axis in "xyz"}
        for name, quantities in declared.contacts:
            units |= {f"{name}/{quantity}": CONTACT_QUANTITIES[quantity] for quantity in quantities}
        self.signals = [Signal(name, unit, FORCE_SENSOR) for name, unit in units.items()]

    def read(self, sensordata: Floats, timestep: float) -> TwinForces:
        """``sensordata`` is MuJoCo's for each step, and ``timestep`` is in s."""
        at, declared = self._slices, self.declared
        columns = [sensordata[:, at[ACCELERATION]]] if declared.has_accelerometer else []
        for site in declared.wrenches:
            # MuJoCo gives what the arm exerts on the tool. A driver gives the opposite.
            columns += [-sensordata[:, at[f"{site}/{vector}"]] for vector in WRENCH_QUANTITIES]
        columns += [self._contact_readings(sensor, sensordata) for sensor in declared.contacts]
        readings = np.hstack(columns)

        def mean_of(steps: Floats, seconds: float) -> Floats:
            return np.asarray(steps[-max(1, round(seconds / timestep)) :].mean(axis=0))

        mean = mean_of(sensordata, self._period)
        objects = [[mean[at[f"{c.name}/{o}"]] for o in declared.objects] for c in declared.contacts]
        specific_forces = [mean[at[f"{site}/specific_force"]] for site in declared.wrenches]
        return TwinForces(
            readings=mean_of(readings, AVERAGING_TIME),
            mean_readings=mean_of(readings, self._period),
            specific_forces=np.reshape(specific_forces, (len(declared.wrenches), 3)),
            objects=np.reshape(objects, (len(declared.contacts), len(declared.objects), 3)),
        )

    def _contact_readings(self, sensor: ContactSensor, steps: Floats) -> Floats:
        """(steps, channels). A pad feels the force along its site's z, and others all of it."""

        def of(output: str) -> Floats:
            return steps[:, self._slices[f"{sensor.name}/{output}"]]

        force, centre = of("net")[:, :3], of("net")[:, 3:]
        if "moment_x" in sensor.quantities:
            normal = np.maximum((force * of("z")).sum(axis=1), 0.0)
            moments = normal[:, None] * (centre - of("position"))
            values = {f"moment_{axis}": (moments * of(axis)).sum(axis=1) for axis in "xy"}
        else:
            normal, values = np.linalg.norm(force, axis=1), {}
        values |= {"normal_force": normal, "contact": normal > SWITCH_FORCE}
        return np.column_stack([values[quantity] for quantity in sensor.quantities])
