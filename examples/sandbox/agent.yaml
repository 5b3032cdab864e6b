instructions: Use look to inspect the folder, and shell to change it.
tools:
  look:
    description: Run a shell command in a read-only view of the folder, with no network.
    effect: read
    parameters: &command {type: object, properties: {command: {type: string}}, required: [command]}
    command: [./confine, read, --, "{command}"]
  shell:
    description: Run a shell command that can change the folder and nothing else, with no network.
    parameters: *command
    command: [./confine, write, --, "{command}"]
    timeout: 10m
