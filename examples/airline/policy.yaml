version: "1.1"
name: airline

aliases:
  Payment: [book_reservation, update_reservation_flights, update_reservation_baggages]

sequences:
  # Look the customer up before charging them.
  - id: user_before_payment
    type: before
    first: get_user_details
    then: Payment

  # Read a reservation before changing it. Reading another one does not count.
  - id: same_reservation_read_first
    type: before
    first: get_reservation_details
    then: [cancel_reservation, "update_reservation_*"]
    same: reservation_id

  # Charge only a payment method that a tool has returned.
  - id: payment_id_seen_in_result
    type: grounded
    tool: Payment
    args: $..payment_id

  # The airline takes one travel certificate for a booking.
  - id: one_certificate_per_booking
    type: args
    tool: book_reservation
    message: a booking may use at most one travel certificate
    schema:
      properties:
        payment_methods:
          contains:
            type: object
            required: [payment_id]
            properties:
              payment_id: {type: string, pattern: ^certificate}
          minContains: 0
          maxContains: 1
