"""The measurements in docs/results.md. Run one from the repository: python -m benchmarks.NAME

They use the tests' rigs, so importing this package puts ``test`` on the module path.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "test"))
