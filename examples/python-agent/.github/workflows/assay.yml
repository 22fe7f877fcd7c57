name: Assay (Python example)

on: pull_request

permissions:
  actions: read
  contents: read
  pull-requests: write
  security-events: write

jobs:
  assay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"

      - name: Install the agent's packages
        working-directory: examples/python-agent
        run: python -m pip install -r requirements.txt

      # In a repository of your own, replace `./` with the repository that holds Assay, and a commit.
      - uses: ./
        with:
          working-directory: examples/python-agent
          target-cmd: python agent.py
          cassettes: cassettes
