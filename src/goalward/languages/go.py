"""Go."""

from goalward.languages.language import Language, Names


class Go(Language):
    names = Names(
        source="*.go",
        dependencies="go.{mod,sum,work}",
        tests="*_test.go",
        fixtures="testdata/**",
        settings=".golangci.* staticcheck.conf",
        generated="*.pb.go *.sum",
    )
