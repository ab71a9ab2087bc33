"""The way in for serialized messages, shared by the node and the bag reader."""

from collections.abc import Mapping

from gap_monitor.config.schema import Config
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.codec import Codec
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.sync.aligner import Aligner
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.layout import Layout


class Intake:
    """One codec for each source, in front of an aligner."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self.aligner = Aligner(config, layout)
        self._config, self._layout = config, layout
        self.define({})

    def define(self, schemas: Mapping[str, str]) -> None:
        """Take a bag's own definitions of its types."""
        definitions = Definitions(self._config.messages, schemas)
        count = len(self._config.sources)
        self.codecs = [Codec(self._config, i, self._layout, definitions) for i in range(count)]

    def decode(self, source: int, raw: bytes, sent: int, arrived: int) -> Sample | None:
        """The sample in a message. A bad message gives None and is noted in the next frame."""
        try:
            return self.codecs[source].decode(raw, sent, arrived)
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
        if seen and (self.aligner.lacking or not self.aligner.timeline.started):
            wanted = ", ".join(self.aligner.lacking) or "watched joint"
            return f"no {wanted} on {topics}. Names there: {', '.join(seen)}"
        if self.aligner.lacking and self.aligner.has_state:
            return f"no {self.aligner.lacking[0]}; for only some joints, set state.partial"
        silent = [self.codecs[source].source.topic for source in sorted(self.aligner.unheard)]
        return f"no state on {', '.join(silent) or topics}"
