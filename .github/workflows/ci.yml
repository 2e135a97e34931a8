name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: make ${{ matrix.target }} (Python ${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", target: pytest }
          - { python: "3.13", target: test }
          - { python: "3.11", target: test-lowest }
          - { python: "3.13", target: test-install }
          - { python: "3.11", target: test-networks }
          - { python: "3.11", target: test-spark }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install a browser, and fonts for Korean names
        if: contains(fromJSON('["test", "pytest", "test-lowest"]'), matrix.target)
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq fonts-noto-cjk
          command -v chromium || sudo ln -s "$(command -v google-chrome)" /usr/local/bin/chromium
      - uses: actions/setup-java@v5
        if: matrix.target == 'test-spark'
        with:
          distribution: temurin
          java-version: "17"
      - run: make ${{ matrix.target }}

  # The Makefile expects a POSIX layout, so these jobs run its `check` by hand.
  elsewhere:
    name: notebooks and tests (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
      - name: Install OpenMP, for XGBoost and LightGBM
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install --editable ".[dev]"
      - run: nbdev_test
      - run: python -m pytest -n 2 --dist loadfile -m "not browser"

  book:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
      - uses: quarto-dev/quarto-actions/setup@v2
        with:
          version: 1.9.38
      - name: Find a browser
        run: command -v chromium || sudo ln -s "$(command -v google-chrome)" /usr/local/bin/chromium
      - run: make book test-book test-lab
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _book

  # Needs "GitHub Actions" as the source, under Settings > Pages.
  publish:
    if: github.event_name == 'push'
    needs: [test, book]
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
