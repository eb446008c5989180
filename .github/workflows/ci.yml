name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, e2e, operators, newest, oldest-go]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/allpods
          key: allpods-${{ matrix.target }}-${{ hashFiles('hack/lib/*', 'hack/tools/*/go.sum') }}
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: artifacts-${{ matrix.target }}
          path: _artifacts
          if-no-files-found: ignore
