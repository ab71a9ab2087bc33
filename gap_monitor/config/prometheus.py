"""The config's ``prometheus`` section."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection


class PrometheusConfig(ConfigSection):
    """Serves [metrics](fleet.md#prometheus) over HTTP. It needs the extra `prometheus`."""

    port: int = Field(ge=1, le=65535, description="The TCP port, such as 9464.")
    address: str = Field(
        default="127.0.0.1",
        min_length=1,
        description="Where it listens. With `0.0.0.0`, anyone on the network can read the metrics.",
    )
