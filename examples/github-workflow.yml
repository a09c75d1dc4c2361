# Copy to .github/workflows/inferproof.yml. It needs a profile, inferproof.toml (see `inferproof init`),
# the secret INFERPROOF_API_KEY, and the variable INFERPROOF_SOURCE: where to install from, such as git+https://...
name: inferproof

on:
  workflow_dispatch:
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$INFERPROOF_SOURCE"
        env:
          INFERPROOF_SOURCE: ${{ vars.INFERPROOF_SOURCE }}
      - name: Check
        run: inferproof check inferproof.toml --budget-tokens 200000 --out report
        env:
          INFERPROOF_API_KEY: ${{ secrets.INFERPROOF_API_KEY }}
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: inferproof-report
          path: report
