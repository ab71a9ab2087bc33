"""What the fuzz targets share: damaging a sample, feeding it in and judging the outcome."""

import io
import json
import random
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
from PIL import Image

from gap_monitor.cli.main import main
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.replay.run import replay_log
from gap_monitor.utils.errors import InputError
from rigs.leg import ROOT
from rigs.mutating import mutated_bytes, mutated_text, mutated_tree

STORED = ROOT / "test/fixtures/v1"
#: The most characters that a refusal may have, however long the input that it quotes.
MAX_REFUSAL_LENGTH = 4000


def is_taken(attempt, seed):
    """True if the seed's sample is read, False if it is properly refused. All else raises."""
    try:
        attempt(random.Random(seed))
    except (InputError, BadMessageError) as error:
        refusal = str(error)
    else:
        return True
    assert refusal.replace("\n", "").isprintable(), refusal
    assert 0 < len(refusal) <= MAX_REFUSAL_LENGTH, refusal
    return False


def write_text(path, text):
    """Writes text that may hold lone surrogates, and returns the path."""
    path.write_bytes(text.encode(errors="surrogatepass"))
    return path


def encodable(text):
    """The text with ``?`` for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def damaged_json(rng, tree, full=None):
    """The tree as JSON, which is also YAML, with damage to its text or to its values."""
    if rng.random() < 0.2:
        return mutated_text(rng, json.dumps(tree, indent=1))
    return json.dumps(mutated_tree(rng, tree, full))


def pictures_as(*formats):
    """The bytes of one small grey picture in each of Pillow's formats."""
    shades = np.random.default_rng(0).choice(np.array([0, 205, 254], np.uint8), (24, 32))
    for name in formats:
        content = io.BytesIO()
        Image.fromarray(shades).save(content, name)
        yield content.getvalue()


class RobotAtRestLog(Log):
    """A few ticks of a robot that holds still, for any config."""

    def samples(self):
        for tick in range(1, 7):
            time = round(tick * SECOND / self._config.rate)
            for codec in self._intake.codecs:
                mapped = {column for reading in codec.readings for column in reading.columns}
                columns = tuple(sorted(column for column in mapped if column >= 0))
                yield Sample(codec.index, columns, np.full(len(columns), 0.1), time, time, time)


def replay_to_json(setup, path=None):
    """Replays a log, or a robot at rest. The result must be valid JSON, as ``--json`` prints it."""
    layout = setup.robot.layout
    log = (
        open_log(path, setup.config, layout)
        if path
        else RobotAtRestLog(Path(), setup.config, layout)
    )
    json.dumps(replay_log(setup, log).to_json(), allow_nan=False)


def replay_damaged_stream(rng, setup, messages):
    """Replays messages as the node gets them, with one message in five damaged."""
    damaged_stream = []
    for topic, time, raw in messages:
        if rng.random() < 0.2:
            raw = mutated_bytes(rng, raw)
        damaged_stream.append((topic, time, raw))
    log = StreamLog(damaged_stream, 1, setup.config, setup.robot.layout)
    json.dumps(replay_log(setup, log).to_json(), allow_nan=False)


def run_command(*words):
    """Runs gap-monitor quietly. A failure raises InputError with what it printed."""
    errors = io.StringIO()
    with redirect_stdout(io.StringIO()), redirect_stderr(errors):
        if main([str(word) for word in words]):
            raise InputError(errors.getvalue().strip())
