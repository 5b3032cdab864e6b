instructions: You migrate a PostgreSQL database. Look at the data first, and back up before any change.
tools:
  query:
    description: Run one SELECT, and give each row as JSON.
    effect: read
    parameters: {type: object, properties: {sql: {type: string}}, required: [sql]}
    command: [./db, query, --, "{sql}"]
  backup:
    description: Dump the whole database to a new file.
    command: [./db, backup]
  add_column:
    description: Add an empty column.
    parameters:
      type: object
      properties:
        table: &name {type: string, pattern: "^[a-z_][a-z0-9_]*$"}
        column: *name
        type: {enum: [bigint, boolean, date, numeric, text]}
      required: [table, column, type]
    command: [./db, add, "{table}", "{column}", "{type}"]
  backfill:
    description: Set a column of every row to an SQL expression over the columns that exist today.
    parameters:
      type: object
      properties: {table: *name, column: *name, expression: {type: string}}
      required: [table, column, expression]
    command: [./db, backfill, --, "{table}", "{column}", "{expression}"]
    # A plan's previews see the database before any step has run, so this one does without the new column.
    preview: [./db, preview-backfill, --, "{table}", "{column}", "{expression}"]
  drop_column:
    description: Drop a column.
    parameters: {type: object, properties: {table: *name, column: *name}, required: [table, column]}
    command: [./db, drop, "{table}", "{column}"]
    preview: [./db, preview-drop, "{table}", "{column}"]
    risk: Only the backup can bring these values back.
