"""The little that is known of languages without a module of their own: names, caches and suppressions."""

from goalward.languages.language import BuildFolder, Language, Names


class Others(Language):
    names = Names(
        source="*.{rb,php,java,kt,swift,cs,c,h,cpp,hpp,cc,lua,pl,sh,ex,dart}",
        tests="test_*.{sh,c,cc,cpp,rb,lua} *_test.{sh,c,cc,cpp,rb,exs,dart} *_spec.rb *.{bats,feature}",
        tests_in_folders="*{Test,Tests,Spec,IT}.* Test[A-Z]* *.t *.sh",
        test_folders="androidTest/** *.{Test,Tests}/** /*Tests/** /spec/{support,helpers,fixtures,factories}/**"
        " /spec/**.rb",
        settings=".shellcheckrc .rspec .rubocop{,_todo}.yml phpunit.xml{,.dist} phpstan*.neon",
        caches=".gradle .DS_Store",
    )
    build_folder = BuildFolder("target", "pom.xml")
