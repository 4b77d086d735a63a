name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: Lint, type-check and test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the programs that the tests drive
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap gdal-bin postgresql-16-postgis-3 python3-gdal
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # for bubblewrap
      - run: .ci/run
