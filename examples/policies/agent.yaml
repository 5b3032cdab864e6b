instructions: You refund what a customer was wrongly charged.
policy: [./cap]
tools:
  refund:
    description: Refund part of an order.
    parameters:
      type: object
      properties: {order: {type: string}, cents: {type: integer, minimum: 1}, why: {type: string}}
      required: [order, cents]
    command: [echo, refunded, "{cents}"]
