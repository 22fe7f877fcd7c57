assay:
  image: python:3.14
  variables:
    # Where pip gets Assay: a git+https URL with a commit, or a wheel in this repository. It is not on PyPI.
    ASSAY_SOURCE: @source@
  parallel:
    matrix:
      - SUITE: @suites@
  script:
    - |
      if [ -z "$ASSAY_SOURCE" ]; then
        echo "Fill in ASSAY_SOURCE in the job assay"
        exit 2
      fi
      python -m pip install -- "$ASSAY_SOURCE" cel-expr-python
@agent_steps@    - |
      assay ci --config "$SUITE"@agent_flags@ --junit .assay/reports/junit.xml --sarif .assay/reports/sarif.json
  artifacts:
    when: always
    paths: [.assay/reports/]
    reports:
      junit: .assay/reports/junit.xml
