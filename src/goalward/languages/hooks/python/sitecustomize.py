# Every Python that a check starts runs this file, so even Python 2 must be able to read it.
import sys

if sys.hexversion >= 0x03070000:
    __import__("goalward_hooks").install()
