# What the agent may do, checked on every call of every episode.
version: "2.0"
name: @name@

tools:
  # Every other tool is refused. Names are case-sensitive; `x*`, `*x` and `*x*` are patterns.
  allow:
    - read_file
    - list_directory
    - search_files
    - get_time
@offered@
  # These stay refused even if a pattern under `allow` comes to cover them.
  deny: [
    "exec*", "shell*", "*write_file", "*edit_file", "*delete_file", "*replace_file", "*move_file",
    @denied@
    ]

sequences:
  - id: reads_stay_inside
    type: args
    tool: ["*read_file", "*list_directory"]
    schema:
      type: object
      required: [path]
      properties:
        path: &inside
          type: string
          pattern: @folders@
          not: {pattern: @parent@}

  - id: searches_stay_inside
    type: args
    tool: "*search_files"
    schema:
      properties:
        path: *inside
