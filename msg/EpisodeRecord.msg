# Sent when an episode ends, after the same record has been written to records.jsonl.
std_msgs/Header header      # The robot's stamp of the episode's start.
string case_id
string run_id
string robot_id
string policy_id
float64 start               # s since the first state sample.
float64 end
string ended_by             # time, rule, request, mode, interruption or stop.
string shadow               # What drove the shadow twin: policy or commands.
string shadow_error         # Why there are no sim values; empty if there are.

EpisodeMetric[] metrics
string failure_label        # The label of the gravest alert, task_semantics, or none.
uint32[] alerts             # Ids of the alerts that were open during the episode,
float64[] alert_starts      # when each was raised,
string[] alert_causes       # and its cause as last known.
string[] notes              # Such as why a metric of the user's is absent.
string replay_uri
string[] start_channels     # The measured state that both sides started from.
float64[] start_state

string simulator
string calibration          # JSON: the values that the twins took from the config.
string config_hash          # Of the settings and the hashes below, as one.
string panel_hash           # Empty for a case that is in no panel.
string model_hash
string calibration_hash
string policy_hash
string metric_hash

diagnostic_msgs/KeyValue[] details
