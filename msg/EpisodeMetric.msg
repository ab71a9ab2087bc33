# One metric, from one evaluator run on both sides. NaN where a side has no value.
string name
string unit
float64 sim
float64 real
float64 gap                 # Real minus sim.
string better               # more or less.

diagnostic_msgs/KeyValue[] details
