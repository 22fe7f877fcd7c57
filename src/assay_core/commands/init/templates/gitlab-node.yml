    # Debian's Node.js. For another version, name an image that has it and Python.
    - apt-get update -qq && apt-get install -qq -y npm
