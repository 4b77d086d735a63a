name: Platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  types:
    name: Type-check for macOS and Windows
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make setup
      - run: .venv/bin/mypy --platform darwin
      # Airflow does not run on Windows.
      - run: .venv/bin/mypy --platform win32 privgeo_tasks
