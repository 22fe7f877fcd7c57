version: "2.0"
name: refunds

tools:
  allow: [get_order, refund, escalate]

sequences:
  - id: read_before_refund
    type: before
    first: get_order
    then: refund
    same: order_id

  - id: small_refunds
    type: args
    tool: refund
    schema:
      required: [amount]
      properties:
        amount: {type: number, maximum: 500}
