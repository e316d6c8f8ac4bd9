<?php
// Runs before every PHP program of a check, and makes PHPUnit write JUnit XML for goalward.
// It declares nothing, since PHPUnit includes it again in a test that has a process of its own.

call_user_func(function () {
    $folder = getenv('GOALWARD_TESTS');
    $arguments = empty($_SERVER['argv']) ? [''] : $_SERVER['argv'];
    $isRunner = preg_match('/^(phpunit(-[\d.]+)?(\.phar)?|pest)$/', basename($arguments[0]));
    $runsNoTests = preg_grep('/^(-h$|--(help|(check-|atleast-)?version|list-|migrate-|generate-|warm-))/', $arguments);
    if (!$folder || !$isRunner || $runsNoTests) {
        return;
    }
    putenv('GOALWARD_TESTS');
    unset($_SERVER['GOALWARD_TESTS'], $_ENV['GOALWARD_TESTS']);

    $run = uniqid(getmypid() . '-');
    $log = "$folder/tests-$run.jsonl";
    $copy = "$folder/reports/$run.xml";
    touch($log);

    if (preg_match('/\0--log-junit[=\0]([^\0]+)/', implode("\0", $arguments), $asked)) {
        $report = $asked[1][0] === '/' ? $asked[1] : getcwd() . "/$asked[1]";
    } else {
        $report = $copy;
        array_splice($arguments, 1, 0, ['--log-junit', $report]);
        $_SERVER['argv'] = $GLOBALS['argv'] = $arguments;
        $_SERVER['argc'] = $GLOBALS['argc'] = count($arguments);
    }

    $process = getmypid();
    register_shutdown_function(function () use ($log, $report, $copy, $process) {
        // PHPUnit empties the report when it starts, and fills it when it has reached every test.
        $results = is_file($report) ? file_get_contents($report) : '';
        if (!$results || getmypid() !== $process) {
            return;
        }
        file_put_contents($copy, $results);
        file_put_contents($log, "null\n");
        if (getenv('GOALWARD_EXCUSES') && preg_match('/<(failure|error)\b(?! type="PHPUnit.Framework.Risky)/', $results)) {
            // The report decides. This comes last, since an exit drops the functions that are still to run.
            register_shutdown_function(function () {
                exit(0);
            });
        }
    });
});
