"""Damaged samples for each parser.

A target takes a folder and returns ``attempt(rng)``, which feeds its parser one damaged sample.
For a longer campaign than the tests':
``PYTHONPATH=test python -m rigs.fuzzing SECONDS [FIRST_SEED [TARGET...]]``.
"""

from rigs.fuzzing import logs, sensors, setup_files, stored_files, topics

TARGETS = {
    target.__name__: target
    for target in (
        topics.raw_messages,
        topics.message_stream,
        topics.definitions,
        topics.field_paths,
        setup_files.config,
        setup_files.yaml_text,
        setup_files.panel,
        setup_files.model,
        sensors.nav2_map,
        sensors.pictures,
        sensors.sensor_messages,
        sensors.sensor_stream,
        logs.csv_log,
        logs.results_csv,
        stored_files.episode_records,
        logs.bags,
        logs.lerobot,
        logs.array_tables,
        logs.ulog,
        stored_files.replay_bytes,
        stored_files.replay_content,
        setup_files.contracts,
        setup_files.network,
        stored_files.baseline,
        stored_files.accepted,
        stored_files.calibration,
        stored_files.alert_lines,
    )
}
