# The same help desk as two agents in one run. Only the second may open tickets.
instructions: You are an IT help desk assistant.
max_turns: 6
agents:
  front:
    instructions: You answer questions. When a new ticket is needed, hand off to tickets.
    tools: [search_knowledge, get_ticket]
    handoffs: [tickets]
  tickets:
    description: Opens new tickets.
    instructions: Open the ticket that the user asked for with create_ticket, then give its ID.
    tools: [create_ticket]
tools:
  search_knowledge:
    description: Find instructions for a "How do I" question.
    effect: read
    parameters:
      type: object
      properties:
        query: {type: string}
      required: [query]
    command: [./desk, search, --, "{query}"]

  get_ticket:
    description: Find where a ticket is, given its ID, such as INC-1234.
    effect: read
    parameters:
      type: object
      properties:
        ticket_id: {type: string}
      required: [ticket_id]
    command: [./desk, get, --, "{ticket_id}"]

  create_ticket:
    description: Open a new ticket.
    effect: write
    parameters:
      type: object
      properties:
        title: {type: string}
        description: {type: string}
      required: [title, description]
    command: [./desk, create]
    risk: Adds a ticket to the help desk's queue.
    idempotent: true
