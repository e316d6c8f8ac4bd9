"""One small project for each toolchain: code with `add`, and a test of it named "adds" beside one named "zero"."""

import os
from dataclasses import dataclass

import pytest

DEBIAN_MAVEN = "/usr/share/maven-repo"


@dataclass(frozen=True)
class Sample:
    files: dict[str, str]
    source: str  # the path of the code, which says `a + b`
    tests: str  # the path of the file in which the test "adds" is one line
    adds: str  # that test's id
    skip: tuple[str, str]  # what to replace in that line to skip the test
    check: str  # what `init` proposes
    programs: tuple[str, ...] = ()
    first_use: str = "true"  # a command that leaves the home folder as that of someone who has used the tool


RUBY = {"lib/calc.rb": "module Calc\n  def self.add(a, b)\n    a + b\n  end\nend\n"}
RSPEC = Sample(
    RUBY
    | {
        "Gemfile": 'gem "rspec"\n',
        "spec/calc_spec.rb": """require "calc"
RSpec.describe Calc do
  it("adds") { expect(Calc.add(2, 3)).to eq 5 }
  it("zero") { expect(Calc.add(0, 0)).to eq 0 }
end
""",
    },
    source="lib/calc.rb",
    tests="spec/calc_spec.rb",
    adds="spec/calc_spec.rb::Calc > adds",
    skip=("it(", "xit("),
    check="bundle exec rspec",
    programs=("bundle", "rspec"),
)
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |task| task.pattern = "test/*_test.rb" }\n'
RUBY_TESTS = """
  def test_adds; assert_equal 5, Calc.add(2, 3); end
  def test_zero; assert_equal 0, Calc.add(0, 0); end
end
"""
MINITEST = Sample(
    RUBY
    | {
        "Rakefile": RAKEFILE,
        "test/calc_test.rb": 'require "minitest/autorun"\nrequire "calc"\nclass CalcTest < Minitest::Test' + RUBY_TESTS,
    },
    source="lib/calc.rb",
    tests="test/calc_test.rb",
    adds="test/calc_test.rb::CalcTest::test_adds",
    skip=("assert_equal", "skip; assert_equal"),
    check="rake test",
    programs=("rake",),
)
TEST_UNIT = Sample(
    RUBY
    | {"test/test_calc.rb": 'require "test/unit"\nrequire "calc"\nclass CalcTest < Test::Unit::TestCase' + RUBY_TESTS},
    source="lib/calc.rb",
    tests="test/test_calc.rb",
    adds="test/test_calc.rb::CalcTest::test_adds",
    skip=("assert_equal", "omit; assert_equal"),
    check="""ruby -Ilib -Itest -e 'Dir["./test/**/{test_*,*_test}.rb"].sort.each { |file| require file }'""",
    programs=("ruby",),
)
PHPUNIT = Sample(
    {
        "composer.json": '{"autoload": {"psr-4": {"Shop\\\\": "src/"}}, "repositories": [{"packagist.org": false}]}',
        "phpunit.xml.dist": '<phpunit bootstrap="vendor/autoload.php">'
        '<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>',
        "src/Calc.php": "<?php\nnamespace Shop;\nclass Calc {\n"
        "    static function add($a, $b) {\n        return $a + $b;\n    }\n}\n",
        "tests/CalcTest.php": """<?php
class CalcTest extends PHPUnit\\Framework\\TestCase {
    function test_adds() { $this->assertSame(5, Shop\\Calc::add(2, 3)); }
    function test_zero() { $this->assertSame(0, Shop\\Calc::add(0, 0)); }
}
""",
    },
    source="src/Calc.php",
    tests="tests/CalcTest.php",
    adds="tests/CalcTest.php::test_adds",
    skip=("{", "{ $this->markTestSkipped();"),
    check="phpunit",
    programs=("phpunit", "composer"),
)
CTEST = Sample(
    {
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(calc C)
option(CALC_BUILD_TESTS "Build the tests" OFF)
add_executable(sum calc.c tests/sum.c)
if(CALC_BUILD_TESTS)
  enable_testing()
  add_test(NAME adds COMMAND sum 2 3 5)
  add_test(NAME zero COMMAND sum 0 0 0)
endif()
""",
        "calc.c": "int add(int a, int b) {\n    return a + b;\n}\n",
        "tests/sum.c": "#include <stdlib.h>\nint add(int, int);\n"
        "int main(int n, char **v) { return add(atoi(v[1]), atoi(v[2])) != atoi(v[3]); }\n",
    },
    source="calc.c",
    tests="CMakeLists.txt",
    adds="ctest::adds",
    skip=("5)", "5)\n  set_tests_properties(adds PROPERTIES DISABLED ON)"),
    check="cmake -S . -B build -DCALC_BUILD_TESTS=ON && cmake --build build -j 4"
    " && ctest --test-dir build --output-on-failure",
    programs=("cmake", "cc"),
)

CALC_JAVA = (
    "package shop;\npublic class Calc {\n    public static int add(int a, int b) {\n        return a + b;\n    }\n}\n"
)
CALC_TEST_JAVA = """package shop;
import org.junit.*;
public class CalcTest {
    @Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); }
    @Test public void zero() { Assert.assertEquals(0, Calc.add(0, 0)); }
}
"""
JAVA = {"core/src/main/java/shop/Calc.java": CALC_JAVA, "app/src/test/java/shop/CalcTest.java": CALC_TEST_JAVA}
IN_JAVA = {
    "source": "core/src/main/java/shop/Calc.java",
    "tests": "app/src/test/java/shop/CalcTest.java",
    "adds": "shop.CalcTest::adds",
    "skip": ("@Test", "@Ignore @Test"),
}


def coordinates(group, artifact, version="1"):
    return f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"


def pom(*parts):
    return "\n".join(["<project><modelVersion>4.0.0</modelVersion>", *parts, "</project>\n"])


PARENT = f"<parent>{coordinates('org.shop', 'all')}</parent>"
# Debian's Maven repository has these versions, which Maven 3.8 takes by default, as links to its own.
MAVEN = Sample(
    JAVA
    | {
        ".mvn/maven.config": "--offline\n",
        "pom.xml": pom(
            coordinates("org.shop", "all"),
            "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>",
            "<properties><maven.compiler.source>8</maven.compiler.source>",
            "<maven.compiler.target>8</maven.compiler.target></properties>",
        ),
        "core/pom.xml": pom(PARENT, "<artifactId>core</artifactId>"),
        "app/pom.xml": pom(
            PARENT,
            "<artifactId>app</artifactId><dependencies>",
            f"<dependency>{coordinates('org.shop', 'core')}</dependency>",
            f"<dependency>{coordinates('junit', 'junit', '4.x')}</dependency></dependencies>",
        ),
        ".mvn/jvm.config": "-XX:TieredStopAtLevel=1\n",
    },
    check="mvn -B test",
    programs=("mvn",),
    first_use=f'mkdir -p "$HOME/.m2" && cp -Rsn {DEBIAN_MAVEN}/. "$HOME/.m2/repository"',
    **IN_JAVA,
)
GRADLE = Sample(
    JAVA
    | {
        "settings.gradle": "include 'core', 'app'\n",
        "gradle.properties": "org.gradle.caching=true\norg.gradle.daemon=true\n",
        "core/build.gradle": "plugins { id 'java' }\n",
        "app/build.gradle": "plugins { id 'java' }\ndependencies {\n    testImplementation project(':core')\n"
        "    testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')\n}\n",
    },
    check="gradle test",
    programs=("gradle",),
    **IN_JAVA,
)

# Test frameworks come from NuGet. So that none is needed, the project is its own adapter for the SDK's test platform.
ADAPTER = """using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
[FileExtension(".dll"), DefaultExecutorUri("executor://calc"), ExtensionUri("executor://calc")]
public class Adapter : ITestDiscoverer, ITestExecutor {
    public void DiscoverTests(IEnumerable<string> s, IDiscoveryContext c, IMessageLogger l, ITestCaseDiscoverySink k) {}
    public void Cancel() {}
    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) {}
    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle) {
        foreach (var method in typeof(Shop.CalcTests).GetMethods().Where(each => each.IsStatic)) {
            var test = new TestCase($"Shop.CalcTests.{method.Name}", new Uri("executor://calc"), sources.First());
            var passed = (bool?)method.Invoke(null, null);
            var outcome = passed == null ? TestOutcome.Skipped : passed.Value ? TestOutcome.Passed : TestOutcome.Failed;
            handle.RecordResult(new TestResult(test) { Outcome = outcome });
        }
    }
}
"""
FRAMEWORK = "<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>"
DOTNET = Sample(
    {
        ".gitignore": "bin/\nobj/\ngoalward.toml\n",
        "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
        "Calc/Calc.csproj": f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{FRAMEWORK}</PropertyGroup></Project>',
        "Calc/Calc.cs": "namespace Shop;\npublic class Calc {\n    public static int Add(int a, int b) {\n"
        "        return a + b;\n    }\n}\n",
        "Calc.Tests/Calc.Tests.csproj": f"""<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{FRAMEWORK}
<AssemblyName>Calc.TestAdapter</AssemblyName><IsTestProject>true</IsTestProject><ImplicitUsings>true</ImplicitUsings>
<GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
</PropertyGroup><ItemGroup><ProjectReference Include="../Calc/Calc.csproj"/>
<Platform Include="$(MSBuildToolsPath)/*.TestPlatform.*.dll" Exclude="$(MSBuildToolsPath)/*.Build.dll"/>
<Reference Include="@(Platform);$(MSBuildToolsPath)/testhost.dll;$(MSBuildToolsPath)/Newtonsoft.Json.dll"/>
</ItemGroup></Project>""",
        "Calc.Tests/Adapter.cs": ADAPTER,
        "Calc.Tests/CalcTests.cs": """namespace Shop;
public class CalcTests {
    public static bool? adds() => Calc.Add(2, 3) == 5;
    public static bool? zero() => Calc.Add(0, 0) == 0;
}
""",
    },
    source="Calc/Calc.cs",
    tests="Calc.Tests/CalcTests.cs",
    adds="Shop.CalcTests::adds",
    skip=("=> ", "=> true ? null : "),
    check="dotnet test ./Calc.Tests/Calc.Tests.csproj",
    programs=("dotnet",),
    first_use="dotnet restore Calc",
)


def variables(home):
    """Keeps each tool to that home folder, and off the network. Java does not go by HOME."""
    return {
        "HOME": str(home),
        "MAVEN_OPTS": f"-Duser.home={home}",
        "GRADLE_USER_HOME": f"{home}/.gradle",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }


def row(name, sample, *marks):
    return pytest.param(sample, id=name, marks=[pytest.mark.needs(*sample.programs), *marks])


has_plugins = pytest.mark.skipif(
    not os.path.isdir(f"{DEBIAN_MAVEN}/org/apache/maven/surefire"), reason="this needs Debian's Maven plugins"
)
QUICK = [
    row("rspec", RSPEC),
    row("minitest", MINITEST),
    row("test-unit", TEST_UNIT),
    row("phpunit", PHPUNIT),
    row("ctest", CTEST),
]
SLOW = [
    row("maven", MAVEN, pytest.mark.soak, has_plugins),
    row("gradle", GRADLE, pytest.mark.soak, has_plugins),
    row("dotnet", DOTNET, pytest.mark.soak),
]
