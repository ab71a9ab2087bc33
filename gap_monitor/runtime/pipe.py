"""Passing values between the node and its worker. Only those two processes hold the pipe's ends."""

import pickle
from multiprocessing.connection import Connection
from typing import Any


def send(connection: Connection, value: object) -> None:
    """Pickle a value and send it, with its arrays as out-of-band buffers.

    A plain ``Connection.send`` would copy megabytes while holding the GIL.
    """
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    connection.send((pickled, len(buffers)))
    for buffer in buffers:
        connection.send_bytes(buffer.raw())


def receive(connection: Connection) -> Any:
    """Receive a value from ``send``. Raises EOFError or OSError if the other process is gone."""
    pickled, count = connection.recv()
    # A bytearray, because an array over bytes is read-only, which no kernel accepts.
    return pickle.loads(pickled, buffers=[bytearray(connection.recv_bytes()) for _ in range(count)])
