"""Small building blocks that know nothing of robots' configs or of the monitor."""
