"""JAGS, brms and BCEA analyses in Python, with proof that they agree with R.

The public names are listed in __init__.pyi, and each is imported when first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
