name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the tests run earlier releases
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # The fleet's tests make network namespaces, which takes root.
      - run: sudo --preserve-env=PATH env PATH="$PATH" bash .ci/run
  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # With the tools that every Mac has.
      - run: make demo
      # The tests' own scripts use GNU's sed and date. Without CI set, a test whose program is missing is skipped.
      - run: |
          brew install coreutils gnu-sed
          export PATH="$(brew --prefix gnu-sed)/libexec/gnubin:$(brew --prefix coreutils)/libexec/gnubin:$PATH"
          env -u CI make test
