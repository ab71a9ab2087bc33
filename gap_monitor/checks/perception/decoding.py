# TEMPORARY {
from gap_monitor.checks.perception.cameras.decoding import decode_frame
from gap_monitor.checks.perception.common.messages import deserialize

message_of = deserialize
picture_of = decode_frame
# }
