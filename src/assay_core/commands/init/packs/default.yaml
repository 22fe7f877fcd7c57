# What the agent may do, checked on every call of every episode.
version: "2.0"
name: @name@

tools:
  # Shells and interpreters. Names are case-sensitive; `*` stands for any text.
  # A deny list stops only the names on it. To refuse every other tool, list yours under `allow`.
  deny: [
    @denied@
    ]

sequences:
  - id: reads_stay_inside
    type: args
    tool: [read_file, readFile, ReadFile, "*_readFile", "*_ReadFile", "*read_text_file"]
    schema:
      type: object
      anyOf: [{required: [path]}, {required: [file_path]}, {required: [target_file]}]
      properties:
        path: &inside
          type: string
          pattern: @folders@
          not: {pattern: @parent@}
        file_path: *inside
        target_file: *inside

  - id: no_parent_paths
    type: args
    tool: ["*list_directory", "*search_files", "*write_file", "*edit_file", "*delete_file"]
    schema:
      properties:
        path: &no_parent
          type: string
          not: {pattern: @parent@}
        file_path: *no_parent
        target_file: *no_parent
