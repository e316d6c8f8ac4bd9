"""Make, which a project in any language may use to run its checks."""

from goalward.languages.language import Language


class Make(Language):
    """A Makefile is no source, and no name of Make's is protected."""
