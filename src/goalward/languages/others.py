"""The little that is known of languages without a module of their own: names, caches and suppressions."""

from goalward.languages.jobs import INSTALLED, Cache, Marks, Tools
from goalward.languages.language import BuildFolder, Language, Names


class Others(Language):
    names = Names(
        source="*.{rb,php,java,kt,swift,cs,c,h,cpp,hpp,cc,lua,pl,sh,ex,dart}",
        tests="test_*.{sh,c,cc,cpp,rb,lua} *_test.{sh,c,cc,cpp,rb,exs,dart} *_spec.rb *.{bats,feature}",
        tests_in_folders="*{Test,Tests,Spec,IT}.* Test[A-Z]* *.t *.sh",
        test_folders="androidTest/** *.{Test,Tests}/** /*Tests/** /spec/{support,helpers,fixtures,factories}/**"
        " /spec/**.rb",
        settings=".shellcheckrc .rspec .rubocop{,_todo}.yml phpunit.xml{,.dist} phpstan*.neon",
        caches=f".gradle .DS_Store {INSTALLED}",
        fetched=".bundle{,/**}",
        builds="{,.,_}build build{dir,[-_]*} cmake-build-* out obj target .gradle .zig-cache .dart_tool"
        " dist-newstyle .stack-work",
    )
    build_folder = BuildFolder("target", "pom.xml")
    tools = Tools(
        runners="mvn gradle dotnet bundle rspec rake composer phpunit mix ctest bats",
        caches=(
            Cache(
                "java",
                "GRADLE_USER_HOME",
                "{home}/.gradle",
                "caches wrapper daemon native jdks notifications workers .tmp",
            ),
            Cache("java", "MAVEN_USER_HOME", "{home}/.m2", "repository wrapper"),
            Cache("dotnet", "NUGET_PACKAGES", "{home}/.nuget/packages"),
            Cache("composer", "COMPOSER_CACHE_DIR", "{cache}/composer"),
            Cache("bundle", "BUNDLE_USER_CACHE", "{home}/.bundle/cache"),
            Cache("swift", "", "{cache}/org.swift.swiftpm"),
            Cache("xcodebuild", "", "{data}/Developer/Xcode/DerivedData"),
            Cache("pod", "CP_CACHE_DIR", "{cache}/CocoaPods"),
            Cache("ccache", "CCACHE_DIR", "{cache}/ccache"),
            Cache("zig", "ZIG_GLOBAL_CACHE_DIR", "{xdg}/zig"),
            Cache("pre-commit", "PRE_COMMIT_HOME", "{xdg}/pre-commit"),
        ),
        redirects="""
            MIX_BUILD_PATH MIX_BUILD_ROOT MIX_DEPS_PATH REBAR_BASE_DIR COMPOSER_VENDOR_DIR DUNE_BUILD_DIR
            CABAL_BUILDDIR ZIG_LOCAL_CACHE_DIR SWIFTPM_BUILD_DIR COMPOSE_PROJECT_NAME
        """,
        search_paths="CLASSPATH RUBYLIB PERL5LIB ERL_LIBS CPATH LIBRARY_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH",
    )
    marks = Marks(
        line_suppressions=(
            r"# ?(?:nosemgrep|rubocop:disable|shellcheck disable)",
            r"# ?pragma (?:warning disable|(?:GCC|clang) diagnostic ignored)",
            r"/[/*] ?(?:NOLINT|NOSONAR|nosemgrep|@phpstan-ignore|swiftlint:disable)",
            r"@Suppress(?:Warnings)?\(",
        ),
    )
