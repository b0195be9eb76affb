"""Recognise targets in SAR chips and scenes when measured labels are scarce."""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi, and imported on first use, so that `--help` does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
