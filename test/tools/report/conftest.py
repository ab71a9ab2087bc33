import json

import pytest

from gap_monitor.cli.main import main


@pytest.fixture
def report(tmp_path, capsys):
    """Runs ``report --json`` on files with these contents. Gives its JSON, or else its error."""

    def run(*contents, options=(), status=0):
        files = [tmp_path / f"input{i}" for i in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        assert main(["report", *map(str, [*files, *options]), "--json"]) == status
        out, error = capsys.readouterr()
        return error if status else json.loads(out)

    return run
