"""Fails if a function of the package has a cyclomatic complexity above the limit.

Radon's count includes conditional expressions, comprehensions, `and` and `or`. Ruff's leaves them
out, though they are what makes a line hard to read.
"""

import sys
from pathlib import Path

from radon.complexity import add_inner_blocks, cc_visit
from radon.visitors import Function

LIMIT = 17
PACKAGE = Path(__file__).parent.parent / "ewa_frames"


def too_complex(path):
    for block in add_inner_blocks(cc_visit(path.read_text("utf-8"))):
        if isinstance(block, Function) and block.complexity > LIMIT:
            yield f"{path}:{block.lineno}: {block.name} has {block.complexity}, above {LIMIT}"


if __name__ == "__main__":
    faults = {fault for path in PACKAGE.rglob("*.py") for fault in too_complex(path)}
    if faults:
        sys.exit("\n".join(sorted(faults)))
