"""``init``: a first config from a model, a log and a policy, with its guesses marked.

``assemble.draft_config`` fills in a ``Draft`` from each of them, and ``writer`` makes it YAML.
"""
