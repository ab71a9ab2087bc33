"""Running the user's policy under its training contract, and checking the robot against it."""
