"""C and C++, with CMake and CTest."""

import posixpath
import re
from collections.abc import Sequence

from goalward.languages.globs import matches
from goalward.languages.jobs import Cache, Marks, Tools
from goalward.languages.language import Language, Names, Part
from goalward.languages.regions import blocks, runner_part
from goalward.languages.tree import ProposedChecks, Tree, inside, outermost, paths_in

LISTS = "CMakeLists.txt"
SOURCES = "*.{c,cc,cpp,cxx}"
ENABLES_TESTS = re.compile(r"(?im)^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\b)")
OPTION = re.compile(r'(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*([\w${}]+)\s+(?:"[^"]*"\s*)?(\w*)')
PROJECT = re.compile(r'(?im)^\s*project\s*\(\s*"?([\w+-]+)')
ADDS_TESTS = r"(?i:add_test|enable_testing|\w+_(?:discover|add)_tests)\s*\("
TEST_COMMANDS = blocks(
    rf"\b(?:{ADDS_TESTS}|(?i:set_tests_properties\s*\(|set_property\s*\((?=\s*TEST\b)))",
    r'#[^\n]*|"(?>(?:[^"\\]|\\.)*)"|[()]',
)


class C(Language):
    names = Names(
        source="*.{c,h,cc,cpp,cxx,hh,hpp,hxx}",
        tests="test_*.{c,cc,cpp,cxx} *_{test,unittest}.{c,cc,cpp,cxx}",
        tests_in_folders=SOURCES,
        settings="CTestCustom.cmake{,.in} .clang-tidy",
        source_lists=f"{LISTS} *.cmake meson.build {{,GNU}}[Mm]akefile{{,.am}} *.mk",
        cache_marks="CMakeCache.txt",
        builds="cmake-build-*",
    )
    check_settings = (LISTS,)
    tools = Tools(
        runners="cmake ctest",
        tests="ctest",
        narrows="ctest",  # it never stands alone, since it builds nothing
        toolchains="cmake ctest",
        caches=(Cache("ccache", "CCACHE_DIR", "{cache}/ccache"),),
        search_paths="CPATH LIBRARY_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH CMAKE_PREFIX_PATH",
        cannot_run=(r"does not appear to contain CMakeLists\.txt", "No tests were found!!!"),
    )
    marks = Marks(
        stubs=(r'throw (?:std::)?\w+_error\("(?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?"\)',),
        line_suppressions=(r"# ?pragma (?:GCC|clang) diagnostic ignored", "/[/*] ?(?:NOLINT|cppcheck-suppress)"),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if matches(path, f"{LISTS} *.cmake"):
            return runner_part(TEST_COMMANDS, may_add=ADDS_TESTS)
        return None

    def checks(self, tree: Tree) -> ProposedChecks:
        if not tree.has_program("cmake") or not tree.has_program("ctest"):
            return ProposedChecks()
        tests = []
        for folder in outermost(tree.folders(LISTS)):
            if (registry := _registry(tree, folder)) is not None:
                tests.append(inside(folder, _build_and_test(tree, folder, registry)))
        return ProposedChecks(tests)

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """CTest knows no sources. A test is taken to be in the file that it is named after."""
        if place != "ctest":
            return None
        subject = _subject(posixpath.basename(path).partition(".")[0])
        return matches(path, SOURCES) and "test" in path.lower() and subject in _subject(name)


def _subject(name: str) -> str:
    return re.sub(r"(?:unit)?tests?|[\W_]", "", name.lower())


def _registry(tree: Tree, folder: str) -> str | None:
    """Where under its build folder CTest finds a project's tests. None if there are none, or it is only a part."""
    text = tree.text(folder, LISTS)
    if not re.search(r"(?im)^\s*project\s*\(", text):
        return None
    if ENABLES_TESTS.search(text):
        return ""
    for part in re.findall(r"(?im)^\s*add_subdirectory\s*\(\s*([\w/-]*test[\w/-]*)", text):
        inner = tree.read(posixpath.join(folder, part, LISTS))
        if ENABLES_TESTS.search(inner):
            return f"/{part}"
        if re.search(ADDS_TESTS, inner):  # so some included file has enabled them
            return ""
    return None


def _build_and_test(tree: Tree, folder: str, registry: str) -> str:
    is_taken = any(path.lower().partition("/")[0] == "build" for path in paths_in(tree, folder))
    build = "cmake-build-tests" if is_taken else "build"
    options = "".join(f" -D{name}=ON" for name in _options_to_set(tree, folder))
    builds = f"cmake -S . -B {build}{options} && cmake --build {build} -j 4"
    return f"{builds} && ctest --test-dir {build}{registry} --output-on-failure"


def _options_to_set(tree: Tree, folder: str) -> list[str]:
    """The options for tests that are not plainly on. A project that has none itself may leave them to its parts."""
    options = _test_options(tree.text(folder, LISTS))
    if not options:
        for part in tree.folders(LISTS):
            if posixpath.dirname(part) == folder:
                options |= _test_options(tree.text(part, LISTS))
    return [name for name, default in options.items() if default.upper() not in ("ON", "TRUE", "YES", "1")]


def _test_options(text: str) -> dict[str, str]:
    """The options that build the ordinary tests, with their defaults: `FOO_BUILD_TESTS`, but no `FOO_CUDA_TESTS`."""
    project = next(iter(PROJECT.findall(text)), "")
    own_name = re.sub(r"[\W_]", "_?", project)
    ordinary = rf"(?i)(?!(?:no|skip|disable)_)(?:[a-z0-9]+_)?(?:(?:{own_name}|build|enable|with|unit)_?)*test(?:s|ing)?"
    options = {name.replace("${PROJECT_NAME}", project): default for name, default in OPTION.findall(text)}
    return {name: default for name, default in options.items() if re.fullmatch(ordinary, name)}
