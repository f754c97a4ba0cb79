"""Optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this needs {package}, which comes with the {extra} extra, ewa_frames[{extra}]. "
            f'From a checkout: pip install ".[{extra}]"'
        ) from error
