"""What a log says about the robot's signals. Each kind of log has its own way to tell."""

from pathlib import Path

from gap_monitor.io.logs.lerobot_info import dataset_root
from gap_monitor.io.logs.storage import storage_files
from gap_monitor.io.logs.ulog_file import ulog_files
from gap_monitor.tools.init.bag_survey import survey_bag
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.csv_map import draft_csv
from gap_monitor.tools.init.draft import Draft
from gap_monitor.tools.init.lerobot import draft_lerobot
from gap_monitor.tools.init.sensors import draft_sensors
from gap_monitor.tools.init.topics import draft_topics
from gap_monitor.tools.init.touch import draft_touch, is_of_touch
from gap_monitor.tools.init.ulog import draft_ulog


def draft_log(log: Path, body: RobotBody, draft: Draft) -> float | None:
    """Fill in ``draft`` from a log. Returns the control rate in Hz, if the log shows it."""
    if storage_files(log):
        topics = survey_bag(log)
        rate = draft_topics([topic for topic in topics if not is_of_touch(topic)], body, draft)
        draft_touch(topics, body, draft)
        draft_sensors(log, draft)
        return rate
    if root := dataset_root(log):
        return draft_lerobot(root, body, draft)
    if flights := ulog_files(log):
        return draft_ulog(flights[0], body, draft)
    return draft_csv(log, body, draft)
