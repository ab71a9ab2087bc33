"""Reading the result of ``check --json``."""


def problems(result, level="problem"):
    return {item["check"]: item for item in result["checks"] if item["level"] == level}
