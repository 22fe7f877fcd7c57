      - name: Install the agent
        run: @install@

