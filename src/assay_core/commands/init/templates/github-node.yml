      - uses: actions/setup-node@v5
        with:
          node-version: "26"

