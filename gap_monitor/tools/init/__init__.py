"""``init``: a first config from a model, a log and a policy, with its guesses marked."""
