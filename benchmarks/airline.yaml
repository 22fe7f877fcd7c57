# The rules of airline.iv, for Assay.
name: airline
aliases:
  Update: [update_reservation_flights, update_reservation_baggages, update_reservation_passengers]
facts:
  booking: {from: [get_reservation_details, book_reservation, cancel_reservation, Update], key: $.reservation_id}
sequences:
  - id: confirm_yes
    type: assert
    tool: [Update, book_reservation]
    that: user.matches(r'(?i)\byes\b')
  - id: cancel_eligible
    type: assert
    tool: cancel_reservation
    that: >-
      cel.bind(b, booking(args.reservation_id),
        b.cabin == 'business' || b.insurance == 'yes' || b.created_at >= '2024-05-14T15:00:00')
  - id: basic_economy_fixed
    type: assert
    tool: update_reservation_flights
    when: booking(args.reservation_id).cabin == 'basic_economy'
    that: >-
      args.flights.map(f, [f.flight_number, f.date])
      == booking(args.reservation_id).flights.map(f, [f.flight_number, f.date])
