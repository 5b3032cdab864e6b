# A ticket's id exists only once it is opened, so in a plan the later steps name it by reference.
instructions: You manage tickets with the tools.
tools:
  open_ticket:
    description: Open a ticket. Returns its id.
    parameters: {type: object, properties: {title: {type: string}}, required: [title]}
    command: [./tracker, open, --, "{title}"]
    returns: [id]

  assign_ticket:
    description: Assign a ticket to a person.
    parameters: {type: object, properties: {id: {type: string}, person: {type: string}}, required: [id, person]}
    command: [./tracker, assign, --, "{id}", "{person}"]
    seen: {id: open_ticket.id}

  label_ticket:
    description: Add a label to a ticket.
    parameters: {type: object, properties: {id: {type: string}, label: {type: string}}, required: [id, label]}
    command: [./tracker, label, --, "{id}", "{label}"]
    seen: {id: open_ticket.id}
