"""The parts that a twin is made of: joints, free bodies, actuators, rotors and a drive."""
