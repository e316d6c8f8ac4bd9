"""Rust, with Cargo."""

from collections.abc import Mapping, Sequence

from goalward.languages.language import BuildFolder, Language, Names, Part
from goalward.languages.rust.inline_tests import split_inline_tests, test_names

PROTECTED_KEYS: Mapping[str, str] = {
    "Cargo.toml": r"test|lints|lib\.(?:test|doctest|harness)|package\.autotests|profile\.test"
    r"|workspace\.(?:lints|exclude|default-members)",
}


class Rust(Language):
    names = Names(
        source="*.rs",
        dependencies="Cargo.{toml,lock}",
        tests="{,*_}{test,tests}.rs",
        tests_in_folders="*.rs",
        settings="{,.}{clippy,rustfmt,nextest,tarpaulin}.toml .cargo/config{,.toml}",
    )
    # Cargo goes by the times of the files that it read, and every file that goalward writes is new.
    build_folder = BuildFolder("target", "Cargo.toml", is_reusable=True)
    protected_keys = PROTECTED_KEYS

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if path.endswith(".rs"):
            return Part("test", split_inline_tests, test_names)
        return None
