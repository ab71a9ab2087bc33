# The monitor's heartbeat: five times a second, and at once when an alert or the state changes.
# Each message is whole, so a subscriber needs no earlier one. Its absence means that the monitor is gone.
std_msgs/Header header      # The node's clock.
string robot_id
string run_id               # Another after each start of the node.
string state                # As in GapTick.
GapAlert[] alerts           # All that are open, including those from before a restart.

diagnostic_msgs/KeyValue[] details
