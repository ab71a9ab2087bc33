# One control tick: the robot against the step twin. The arrays run in parallel with `channels`.
std_msgs/Header header      # The robot's stamp of the state that was compared.
float64 time                # s since the first state sample.
uint64 ticks                # Ticks so far, this one included.
string state                # waiting, learning, healthy, gap, paused, stale or overloaded.
string mode                 # The robot's mode; empty where the config has none.
string case_id              # Of the open episode; empty if there is none.
float64 horizon             # s that the twin predicted ahead.
float64 score               # Departure from healthy; above 1 raises an alert. NaN if not judged.

string[] channels           # Such as elbow/velocity. Only what is measured has a channel.
string[] units
float64[] observed          # These three are NaN on a tick with no comparison.
float64[] predicted
float64[] residual          # Observed minus predicted.
float64[] scores            # As `score`, for each channel.
float64[] rms               # Of the residual, since the start.
float64[] bias              # Mean of the residual.
float64[] hold_rms          # The rms that predicting "nothing changes" would have.

diagnostic_msgs/KeyValue[] details
