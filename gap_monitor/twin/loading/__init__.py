"""Loading the user's MJCF or URDF model."""
