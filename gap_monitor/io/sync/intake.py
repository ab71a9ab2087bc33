"""The way in for serialized messages, shared by the node and the bag reader."""

from collections.abc import Mapping

from gap_monitor.config.schema import Config
from gap_monitor.io.agents.decoder import SightingDecoder
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.codec import Codec
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.sync.aligner import FrameAligner
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.layout import Layout


class Intake:
    """Decodes serialized messages with a ``Codec`` for each source, and holds their aligner."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self._config = config
        self._layout = layout
        self.aligner = FrameAligner(config, layout)
        self.codecs = self._make_codecs({})
        self._agents = [SightingDecoder(config, i) for i in range(len(config.agent_topics))]

    def use_schemas(self, schemas: Mapping[str, str]) -> None:
        """Decode with a bag's own definitions, given as text by type name."""
        self.codecs = self._make_codecs(schemas)

    def decode(self, source: int, raw: bytes, sent: int, arrived: int) -> Sample | None:
        """The sample in a message. A bad message gives None and is noted in the next frame."""
        try:
            return self.codecs[source].decode(raw, sent, arrived)
        except BadMessageError as error:
            self.aligner.reject(source, str(error))
            return None

    def push_agents(self, source: int, raw: bytes, received: int) -> None:
        """Take a message of one of ``AgentsConfig.sources``, with its time on the wall clock."""
        if sighting := self._agents[source].decode(raw):
            self.aligner.sightings.push(sighting, received)

    def why_waiting(self) -> str:
        """Why there has been no frame yet, for the user to read."""
        aligner, sources = self.aligner, self._config.sources
        if aligner.activity.problems:
            source, problem = next(iter(aligner.activity.problems))
            return f"{sources[source].topic} sent {problem}"
        state_codecs = [codec for codec in self.codecs if codec.source.GROUP == "state"]
        state_topics = ", ".join(codec.source.topic for codec in state_codecs)
        names_seen = [name for codec in state_codecs for name in codec.names_seen]
        missing = aligner.joiner.missing_signals
        if names_seen and (missing or not aligner.timeline.started):
            wanted = ", ".join(missing) or "watched joint"
            return f"no {wanted} on {state_topics}. Names there: {', '.join(names_seen)}"
        if missing and aligner.has_heard_lead_source:
            return f"no {missing[0]}; for only some joints, set state.partial"
        silent = [sources[source].topic for source in sorted(aligner.joiner.awaited_sources)]
        return f"no state on {', '.join(silent) or state_topics}"

    def _make_codecs(self, schemas: Mapping[str, str]) -> list[Codec]:
        definitions = Definitions(self._config.messages, schemas)
        indices = range(len(self._config.sources))
        return [Codec(self._config, index, self._layout, definitions) for index in indices]
