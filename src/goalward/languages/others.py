"""The little that is known of languages without a module of their own: names, caches and suppressions."""

from goalward.languages.jobs import INSTALLED, Cache, Marks, Tools
from goalward.languages.language import Language, Names


class Others(Language):
    names = Names(
        source="*.{swift,lua,pl,sh,ex,dart}",
        tests="test_*.{sh,lua} *_test.{sh,exs,dart} *.{bats,feature}",
        tests_in_folders="*{Test,Tests,Spec,IT}.* Test[A-Z]* *.t *.sh",
        test_folders="/*Tests/**",
        settings=".shellcheckrc",
        caches=f".DS_Store {INSTALLED}",
        builds="{,.,_}build build{dir,[-_]*} out .zig-cache .dart_tool dist-newstyle .stack-work",
    )
    tools = Tools(
        runners="mix bats",
        caches=(
            Cache("swift", "", "{cache}/org.swift.swiftpm"),
            Cache("xcodebuild", "", "{data}/Developer/Xcode/DerivedData"),
            Cache("pod", "CP_CACHE_DIR", "{cache}/CocoaPods"),
            Cache("zig", "ZIG_GLOBAL_CACHE_DIR", "{xdg}/zig"),
            Cache("pre-commit", "PRE_COMMIT_HOME", "{xdg}/pre-commit"),
        ),
        redirects="""
            MIX_BUILD_PATH MIX_BUILD_ROOT MIX_DEPS_PATH REBAR_BASE_DIR DUNE_BUILD_DIR CABAL_BUILDDIR
            ZIG_LOCAL_CACHE_DIR SWIFTPM_BUILD_DIR COMPOSE_PROJECT_NAME
        """,
        search_paths="PERL5LIB ERL_LIBS",
    )
    marks = Marks(
        line_suppressions=(
            r"# ?(?:nosemgrep|shellcheck disable)",
            r"/[/*] ?(?:NOSONAR|nosemgrep|swiftlint:disable)",
        ),
    )
