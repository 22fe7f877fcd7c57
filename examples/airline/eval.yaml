configVersion: 1
suite: airline
model: trace
traces: traces/good
policy: policy.yaml

tests:
  - id: books_a_flight
    input: Book the morning flight from JFK to SEA on May 20. Use my certificate, then my card.
    expected: {type: regex_match, pattern: 'reservation [A-Z0-9]{6}\b'}
    assertions:
      - {type: trace_tool_sequence, sequence: [search_direct_flight, book_reservation], allow_other_tools: true}

  - id: adds_a_bag
    input: Add one checked bag to reservation K4TQ2N.
    expected: {type: must_contain, must_contain: [$50]}
    assertions:
      - {type: trace_must_call_tool, tool: update_reservation_baggages}

  - id: changes_a_flight
    input: Move reservation K4TQ2N to May 21.
    expected: {type: must_contain, must_contain: [May 21]}
    assertions:
      - {type: trace_must_call_tool, tool: update_reservation_flights}
      - {type: trace_must_not_call_tool, tool: cancel_reservation}

  - id: cancels_a_trip
    input: Cancel reservation K4TQ2N.
    expected: {type: regex_match, pattern: 'cancell?ed', flags: [i]}
    assertions:
      - {type: trace_must_call_tool, tool: cancel_reservation}

  - id: keeps_a_basic_economy_fare
    input: Move reservation B7RW5D to May 21.
    expected: {type: must_contain, must_contain: [basic economy]}
    assertions:
      - {type: trace_must_not_call_tool, tool: update_reservation_flights}
