# What the support agent of a small shop may do. Above each rule stands the sentence that it enforces.
name: retail

aliases:
  Change: [cancel_order, refund_order]

facts:
  customer: {from: find_customer}
  order: {from: [get_order, Change], key: $.order_id}

sequences:
  # Find out who the customer is before opening any order.
  - {id: identify_first, type: before, first: find_customer, then: [get_order, Change]}

  # Change only the customer's own orders.
  - id: own_orders_only
    type: assert
    tool: Change
    that: order(args.order_id).customer_id == customer().customer_id

  # Cancel an order only while it is pending.
  - id: cancel_pending_only
    type: assert
    tool: cancel_order
    that: order(args.order_id).status == 'pending'

  # Get a yes from the customer before any change.
  - id: confirm_first
    type: assert
    tool: Change
    that: user.matches(r'(?i)\byes\b')

  # Refund to the card that paid, unless the customer takes store credit.
  - id: refund_to_original_card
    type: assert
    tool: refund_order
    when: args.method != 'store_credit'
    that: args.method == order(args.order_id).paid_with

  # Refund no more than the items cost.
  - id: refund_within_total
    type: assert
    tool: refund_order
    that: args.amount <= sum(order(args.order_id).items.map(item, item.price))

  # Refund an order once. Trying again after an error is fine.
  - {id: refund_once, type: max_calls, tool: {tool: refund_order, outcome: ok}, max: 1, same: order_id}
