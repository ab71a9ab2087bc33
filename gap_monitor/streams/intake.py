"""The way in for serialized messages, shared by the node and the bag reader."""

from gap_monitor.config.schema import Config
from gap_monitor.streams.aligner import Aligner
from gap_monitor.streams.frame import Layout, Sample
from gap_monitor.streams.messages import BadMessageError, Codec


class Intake:
    """One codec for each source, in front of an aligner."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self.codecs = [Codec(source, layout) for source in config.sources]
        self.aligner = Aligner(config, layout)

    def decode(self, source: int, raw: bytes, sent: int, arrived: int) -> Sample | None:
        """The sample in a message. A bad message gives None and is noted in the next frame."""
        try:
            return Sample(source, *self.codecs[source].decode(raw), sent, arrived)
        except BadMessageError as error:
            self.aligner.reject(source, str(error))
            return None

    def why_waiting(self) -> str:
        """Why there has been no frame yet."""
        for source, problem in self.aligner.problems:
            return f"{self.codecs[source].source.topic} sent {problem}"
        states = [codec for codec in self.codecs if codec.source.GROUP == "state"]
        topics = ", ".join(codec.source.topic for codec in states)
        seen = [name for codec in states for name in codec.names_seen]
        if not seen or not self.aligner.lacking:
            return f"no state on {topics}"
        return f"no {', '.join(self.aligner.lacking)} on {topics}. Names there: {', '.join(seen)}"
