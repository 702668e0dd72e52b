rules:
  - name: payments
    queues: '^payments\.dlq$'
    every: 1s
    retry: [500ms, 1s]
    move_to: payments.parked
