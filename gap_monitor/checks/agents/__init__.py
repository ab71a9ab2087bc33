"""The behaviour of people and vehicles around the robot, and of its peers in a swarm."""
