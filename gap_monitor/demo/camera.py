"""The stand-in's camera. It paints the hall column by column, so needs no GL."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gap_monitor.demo import wire
from gap_monitor.demo.faults import Floats, Struck
from gap_monitor.demo.hall import meet

TOPIC = "camera/image"
FAULTS = {
    "glare": 0.15,  # Of the picture.
    "darkness": 0.25,  # Of the light,
    "flicker": 0.2,  # and its swing.
    "blur": 1.5,  # Pixels.
    "blocked_lens": 0.4,  # Of the picture.
    "frozen_frame": 1.0,
    "late_frame": 0.3,  # s
    "colour_cast": 0.3,  # Of the blue light, which only a folder of training pictures shows.
}
FIELD, HEIGHT = math.radians(80), 1.4  # Its width, and m above the floor.
_PAINTS = np.array(
    [[170, 165, 150], [60, 90, 150], [190, 120, 50], [140, 110, 80], [120, 130, 125]], np.float32
)


def painted(sides: Floats, place: Floats, rows: int, columns: int) -> NDArray[np.float32]:
    focal = columns / 2 / math.tan(FIELD / 2)
    left = ((columns - 1) / 2 - np.arange(columns, dtype=np.float32)) / focal
    down = (np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2) / focal
    x, y, yaw = place.tolist()
    lengths, met, along, square = meet(sides, np.array(x), np.array(y), yaw + np.arctan(left))
    depth = (lengths.clip(max=60) / np.hypot(1, left)).astype(np.float32)
    height = HEIGHT - down * depth
    cartons = (np.floor(along / 0.9) * 7 + met).astype(int) * 13 + (height / 0.7).astype(int) * 29
    wall = (
        (0.55 + 0.45 * square) * (0.6 + 0.05 * (cartons % 11)) * (1 - 0.5 * (height % 1.4 < 0.12))
    )
    reach = np.where(down > 0, HEIGHT, 6 - HEIGHT) / np.abs(down)
    cos, sin = math.cos(yaw), math.sin(yaw)
    east, north = x + reach * (cos - left * sin), y + reach * (sin + left * cos)
    lines = (east % 2 < 0.08) | (north % 2 < 0.08)
    lamps = (east % 6 < 1.2) & (north % 5 < 0.4)
    level = np.where(
        down > 0, 115 + 55 * lines + 10 * np.sin(east) * np.cos(north), 70 + 200 * lamps
    )
    is_wall = (height > 0) & (height < sides[met, 4]) & np.isfinite(lengths)
    paints = _PAINTS[met // 4 % len(_PAINTS)]
    light = np.where(is_wall[..., None], wall[..., None] * paints, level[..., None])
    return np.array(light, np.float32)


class Camera:
    def __init__(self, rows: int, columns: int, struck: Struck) -> None:
        self._shape, self._struck = (rows, columns), struck
        self._gain = 1.0
        self._under_way: deque[tuple[int, bytes]] = deque()
        self._last = np.zeros(0, np.uint8)
        self._spot: Floats | None = None

    def frames(
        self, stamp: int, sides: Floats, place: Floats, rng: np.random.Generator
    ) -> list[bytes]:
        """Take a picture. Returns those that leave the driver now."""
        if not (self._struck.size("frozen_frame", TOPIC, 0) and self._last.size):
            self._last = self._exposed(painted(sides, place, *self._shape), rng)
        self._under_way.append((stamp, wire.image(stamp, self._last)))
        due, ready = stamp - 1e9 * self._struck.size("late_frame", TOPIC, 0), []
        while self._under_way and self._under_way[0][0] <= due:
            ready.append(self._under_way.popleft()[1])
        return ready

    def _exposed(self, light: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.uint8]:
        def size(fault: str, otherwise: float = 0.0) -> float:
            return self._struck.size(fault, TOPIC, otherwise)

        light = ndimage.gaussian_filter(light, (0.5 + size("blur"),) * 2 + (0,), truncate=2.5)
        light[..., 2] *= 1 - size("colour_cast")
        # A lamp's hum beats against the frame rate, and a rolling shutter spreads it over the rows.
        rows, columns = (np.linspace(0, 1, count, dtype=np.float32) for count in self._shape)
        hum = np.sin(2 * math.pi * (23.3 * self._struck.now + 0.7 * rows))[:, None, None]
        light *= size("darkness", 1) * (1 + size("flicker") * hum)
        if size("glare") or size("blocked_lens"):
            self._spot = rng.uniform(0.25, 0.75, 2) if self._spot is None else self._spot
            away = np.hypot(rows[:, None] - self._spot[0], columns - self._spot[1])[..., None]
            if share := size("blocked_lens"):
                light *= 0.03 + 0.97 * ((away - np.quantile(away, share)) / 0.06).clip(0, 1)
            if share := size("glare"):
                light += 500 * np.exp(-math.pi * away**2 / share)
        # Automatic exposure, within its range.
        self._gain = min(
            max(self._gain * (110 / (self._gain * float(light.mean()))) ** 0.1, 0.7), 1.4
        )
        light *= self._gain
        light += rng.standard_normal(light.shape, np.float32) * np.sqrt(1 + 0.03 * light)
        return light.clip(0, 255).astype(np.uint8)
