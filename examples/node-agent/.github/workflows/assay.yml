name: Assay (Node example)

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

      - uses: actions/setup-node@v5
        with:
          node-version: "26"

      - name: Install the agent's packages
        working-directory: examples/node-agent
        run: npm ci

      # In a repository of your own, replace `./` with the repository that holds Assay, and a commit.
      - uses: ./
        with:
          working-directory: examples/node-agent
          target-cmd: node agent.mjs
          cassettes: cassettes
