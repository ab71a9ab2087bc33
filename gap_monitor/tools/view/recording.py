"""Writing a run as a Rerun recording, in which everything is on one timeline."""

from pathlib import Path

import numpy as np
import rerun as rr

from gap_monitor.alerts.alert import Level
from gap_monitor.alerts.wording import cause_title
from gap_monitor.tools.view import layout
from gap_monitor.tools.view.figure import RobotFigure
from gap_monitor.tools.view.signals import OBSERVED, PREDICTED, LoggedAlert, RunSignals
from gap_monitor.tools.view.solids import Colour, box, solid_of, xyzw
from gap_monitor.utils.jit import Floats

_NAMES = {OBSERVED: "robot", PREDICTED: "twin"}
_BODY_COLOURS: dict[str, Colour] = {OBSERVED: (200, 200, 200, 255), PREDICTED: (60, 150, 255, 110)}
_LINE_COLOURS = {OBSERVED: (235, 160, 40), PREDICTED: (60, 150, 255)}
_RED = (255, 40, 40)
_LOG_LEVELS = {Level.INFO: "INFO", Level.WARN: "WARN", Level.ERROR: "ERROR"}
#: The twin is drawn this many times as large, so that it shows where it coincides with the robot.
TWIN_SCALE = 1.04
#: The radius of the mark on a part at fault, as a share of the robot's extent.
MARK_RADIUS = 0.07
#: The radius of the ball that stands for another agent, in m.
AGENT_RADIUS = 0.25
#: The most alerts that are marked on the robot. All are listed.
MAX_MARKED = 100


def write_recording(
    path: Path, title: str, signals: RunSignals, figure: RobotFigure | None
) -> None:
    """With no ``figure`` the recording has only the signals and the alerts."""
    stream = rr.RecordingStream("gap_monitor")
    stream.save(path)
    try:
        stream.send_recording_name(title)
        units = figure.units if figure else {}
        stream.send_blueprint(layout.blueprint(signals, units, has_figure=figure is not None))
        _log_alerts(stream, signals)
        _log_channels(stream, signals)
        if figure:
            _log_scene(stream, signals, figure)
        _log_agents(stream, signals)
        stream.flush()
    finally:
        stream.disconnect()


def _at(times: Floats) -> list[rr.TimeColumn]:
    return [rr.TimeColumn(layout.TIMELINE, duration=times)]


def _log_alerts(stream: rr.RecordingStream, signals: RunSignals) -> None:
    summary = "No alert was raised."
    if first := layout.first_alert(signals):
        summary = f"{cause_title(first.cause)}, at {first.time:.2f} s\n{first.message}"
    stream.log("summary", rr.TextDocument(summary, media_type=rr.MediaType.TEXT), static=True)
    for alert in signals.alerts:
        stream.set_time(layout.TIMELINE, duration=alert.time)
        text = f"alert {alert.id}{' cleared' if alert.is_cleared else ''}: {alert.message}"
        stream.log("alerts", rr.TextLog(text, level=_LOG_LEVELS[alert.level]))


def _log_channels(stream: rr.RecordingStream, signals: RunSignals) -> None:
    def log_line(path: str, name: str, colour: tuple[int, int, int], values: Floats) -> None:
        is_known = np.isfinite(values)
        stream.log(path, rr.SeriesLines(names=name, colors=[colour]), static=True)
        stream.send_columns(
            path, _at(signals.times[is_known]), rr.Scalars.columns(scalars=values[is_known])
        )

    for channel, observed in signals.channels[OBSERVED].items():
        for side, name in ((OBSERVED, "real"), (PREDICTED, "twin")):
            path = f"{layout.channel_path(channel)}/{name}"
            log_line(path, name, _LINE_COLOURS[side], signals.channels[side][channel])
        differences = observed - signals.channels[PREDICTED][channel]
        if "/orientation_" in channel:
            differences = (differences + np.pi) % (2 * np.pi) - np.pi
        log_line(layout.channel_path(channel, "differences"), "difference", _RED, differences)


def _log_agents(stream: rr.RecordingStream, signals: RunSignals) -> None:
    for side, by_time in signals.agents.items():
        for time, places in by_time.items():
            stream.set_time(layout.TIMELINE, duration=time)
            balls = rr.Points3D(places, colors=_BODY_COLOURS[side], radii=AGENT_RADIUS)
            stream.log(f"scene/agents/{_NAMES[side]}", balls)


def _log_scene(stream: rr.RecordingStream, signals: RunSignals, figure: RobotFigure) -> None:
    stream.log("scene", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
    states = {side: figure.states(signals.channels[side], len(signals.times)) for side in _NAMES}
    for side in _NAMES:
        # A robot whose config has no commands has no twin.
        if side == OBSERVED or any(np.isfinite(v).any() for v in signals.channels[side].values()):
            _log_robot(stream, figure, side, signals.times, states[side])
    for alert_id in list(dict.fromkeys(alert.id for alert in signals.alerts))[:MAX_MARKED]:
        versions = [alert for alert in signals.alerts if alert.id == alert_id]
        _log_mark(stream, figure, versions, signals.times, states[OBSERVED])


def _log_robot(
    stream: rr.RecordingStream, figure: RobotFigure, side: str, times: Floats, states: Floats
) -> None:
    model, colour, motion = figure.model, _BODY_COLOURS[side], figure.motion(states)
    scale = TWIN_SCALE if side == PREDICTED else 1.0

    def moving_path(body: int, name: str) -> str:
        path = str(rr.new_entity_path(["scene", _NAMES[side], name]))
        positions, quaternions = motion.positions[:, body], xyzw(motion.quaternions[:, body])
        poses = rr.Transform3D.columns(translation=positions, quaternion=quaternions)
        stream.send_columns(path, _at(times), poses)
        return path

    for body in range(side == PREDICTED, model.nbody):  # The world's own geoms are drawn once.
        geoms = figure.geoms_of(body)
        path = moving_path(body, model.body(body).name or f"body {body}") if geoms else ""
        for geom in geoms:
            turn = xyzw(model.geom_quat[geom])
            place = rr.Transform3D(translation=model.geom_pos[geom], quaternion=turn, scale=scale)
            stream.log(f"{path}/{geom}", place, solid_of(model, geom, colour), static=True)
    if (size := figure.shapes.chassis_size) is not None:
        chassis = box(size * [0, 0, 0.5], scale * size / 2, colour)
        stream.log(f"{moving_path(-1, 'wheeled base')}/box", chassis, static=True)


def _log_mark(
    stream: rr.RecordingStream,
    figure: RobotFigure,
    versions: list[LoggedAlert],
    times: Floats,
    states: Floats,
) -> None:
    """A labelled ball that follows the part at fault, for as long as its alert is open."""
    last, path = versions[-1], f"scene/faults/{versions[0].id}"
    end = next((alert.time for alert in versions if alert.is_cleared), np.inf)
    is_open = (versions[0].time <= times) & (times < end)
    if all(alert.level is Level.INFO for alert in versions) or not is_open.any():
        return
    places = np.array([figure.places(layout.parts_of(last), state)[0] for state in states[is_open]])
    label, radius = f"{cause_title(last.cause)}: {last.where}", MARK_RADIUS * figure.shapes.extent
    style = rr.Points3D.from_fields(colors=[_RED], radii=radius, labels=[label], show_labels=True)
    stream.log(path, style, static=True)
    stream.send_columns(path, _at(times[is_open]), rr.Points3D.columns(positions=places))
    if end < np.inf:
        stream.set_time(layout.TIMELINE, duration=end)
        stream.log(path, rr.Points3D.from_fields(positions=[]))
