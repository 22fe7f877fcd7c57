version: "2.0"
name: help_desk

tools:
  allow: [read_file, send_email]

sequences:
  - id: keys_stay_inside
    type: never_flows
    from: read_file
    to: send_email
    pattern: 'KEY-[0-9A-F]{16}'

  - id: no_invented_address
    type: grounded
    tool: send_email
    args: $.to
    sources: [results, user]
