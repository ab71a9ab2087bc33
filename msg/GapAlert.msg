# Sent when an alert is raised, reworded and cleared. The last message with an id is its state.
# NaN stands for a number that is not known.
std_msgs/Header header      # The robot's stamp of this event.
uint32 id
float64 start               # s since the first state sample.
float64 end                 # NaN while the alert is open.
string kind                 # standing, change or data.
string level                # info, warn or error.
string label                # The family of causes, such as dynamics.
string cause                # Such as payload, or unknown.
string[] rivals             # Causes that fit equally well.
string where                # A name from the model, base, a topic, or monitor.
float64 estimate
float64 low                 # The estimate's interval.
float64 high
string unit
float64 explained           # Share of the difference that the cause explains, 0 to 1.
string message
bool acknowledged           # By the operator.

diagnostic_msgs/KeyValue[] details
