"""rhosim: a Monte Carlo engine for methods research, with estimators for distorted correlations."""

import lazy_loader

# The public names are those of __init__.pyi. Each is loaded on first use, so that `--help` needs no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
