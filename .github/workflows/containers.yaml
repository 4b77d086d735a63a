name: Containers

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  demo:
    name: Build the images and promote the demo on a real engine
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make up
      - run: python3 -m deploy.demo
      - name: The ledger outlives the containers, and the same label pays once
        run: |
          docker compose run --rm -T privgeo ledger history king-county-sales > "$RUNNER_TEMP/history"
          make down up
          python3 -m deploy.demo
          docker compose run --rm -T privgeo ledger history king-county-sales | diff "$RUNNER_TEMP/history" -
      - name: Show the logs
        if: failure()
        run: |
          docker compose logs
          docker compose exec -T scheduler find /var/lib/airflow/logs -name 'attempt=*' -exec cat {} +
