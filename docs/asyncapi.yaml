# Generated from the method table by `make docs`. Do not edit.
asyncapi: 3.0.0
info:
  title: Warrener
  version: "1"
  description: >-
    The agent's side of the protocol, under the default WARRENER_NAME. A message's name in AMQP's type property is its
    messageType. A command also sets the properties user_id, reply_to and correlation_id; replies go to reply_to
    with the same correlation_id. A command in application/msgpack is answered in msgpack.
  license: {name: MIT}
defaultContentType: application/json
servers:
  broker: {host: "localhost:5672", protocol: amqp, protocolVersion: 0.9.1}
channels:
  commands:
    address: "{target}"
    parameters:
      target: {description: "The queue, exchange, job, transport or API path that the method acts on; empty if none."}
    bindings:
      amqp:
        is: routingKey
        exchange: {name: warrener.control, type: topic, durable: true}
    messages:
      ping:
        bindings: {amqp: {messageType: ping}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      describe:
        bindings: {amqp: {messageType: describe}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      queues.list:
        bindings: {amqp: {messageType: queues.list}}
        payload: {$ref: "#/components/schemas/QueuesRequest"}
        examples:
          - payload: {"name":"orders"}
      exchanges.list:
        bindings: {amqp: {messageType: exchanges.list}}
        payload: {$ref: "#/components/schemas/ListingRequest"}
        examples:
          - payload: {"name":"shop"}
      bindings.list:
        bindings: {amqp: {messageType: bindings.list}}
        payload: {$ref: "#/components/schemas/ListingRequest"}
        examples:
          - payload: {}
      routes.explain:
        bindings: {amqp: {messageType: routes.explain}}
        payload: {$ref: "#/components/schemas/ExplainRequest"}
        examples:
          - payload: {"routing_key":"order.created"}
      messages.list:
        bindings: {amqp: {messageType: messages.list}}
        payload: {$ref: "#/components/schemas/ListRequest"}
        examples:
          - payload: {"limit":5}
      messages.summary:
        bindings: {amqp: {messageType: messages.summary}}
        payload: {$ref: "#/components/schemas/SummaryRequest"}
        examples:
          - payload: {"group_by":["origin.queue"]}
      messages.requeue:
        bindings: {amqp: {messageType: messages.requeue}}
        payload: {$ref: "#/components/schemas/RequeueRequest"}
        examples:
          - payload: {"where":"origin.reason == \"rejected\""}
      messages.move:
        bindings: {amqp: {messageType: messages.move}}
        payload: {$ref: "#/components/schemas/MoveRequest"}
        examples:
          - payload: {"all":true,"to_queue":"orders.parked"}
      messages.copy:
        bindings: {amqp: {messageType: messages.copy}}
        payload: {$ref: "#/components/schemas/MoveRequest"}
        examples:
          - payload: {"limit":5,"to_queue":"orders.debug"}
      messages.delete:
        bindings: {amqp: {messageType: messages.delete}}
        payload: {$ref: "#/components/schemas/DeleteRequest"}
        examples:
          - payload: {"limit":1,"dry_run":true}
      messages.export:
        bindings: {amqp: {messageType: messages.export}}
        payload: {$ref: "#/components/schemas/ScanRequest"}
        examples:
          - payload: {}
      messages.publish:
        bindings: {amqp: {messageType: messages.publish}}
        payload: {$ref: "#/components/schemas/PublishRequest"}
        examples:
          - payload: {"messages":[{"exchange":"","routing_key":"order.created","redelivered":false,"properties":{},"headers":{},"body":"{\"id\":7}","body_encoding":"text","size":0,"truncated":false}]}
      jobs.list:
        bindings: {amqp: {messageType: jobs.list}}
        payload: {$ref: "#/components/schemas/JobsRequest"}
        examples:
          - payload: {"state":"running"}
      jobs.get:
        bindings: {amqp: {messageType: jobs.get}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      jobs.cancel:
        bindings: {amqp: {messageType: jobs.cancel}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      jobs.undo:
        bindings: {amqp: {messageType: jobs.undo}}
        payload: {$ref: "#/components/schemas/UndoRequest"}
        examples:
          - payload: {}
      trash.list:
        bindings: {amqp: {messageType: trash.list}}
        payload: {$ref: "#/components/schemas/TrashRequest"}
        examples:
          - payload: {}
      trash.show:
        bindings: {amqp: {messageType: trash.show}}
        payload: {$ref: "#/components/schemas/ListRequest"}
        examples:
          - payload: {"limit":5}
      trash.empty:
        bindings: {amqp: {messageType: trash.empty}}
        payload: {$ref: "#/components/schemas/EmptyRequest"}
        examples:
          - payload: {}
      rules.list:
        bindings: {amqp: {messageType: rules.list}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      rules.run:
        bindings: {amqp: {messageType: rules.run}}
        payload: {$ref: "#/components/schemas/RuleRunRequest"}
        examples:
          - payload: {"dry_run":true}
      rules.pause:
        bindings: {amqp: {messageType: rules.pause}}
        payload: {$ref: "#/components/schemas/RulePauseRequest"}
        examples:
          - payload: {}
      rules.resume:
        bindings: {amqp: {messageType: rules.resume}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      ship.status:
        bindings: {amqp: {messageType: ship.status}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      ship.pause:
        bindings: {amqp: {messageType: ship.pause}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      ship.resume:
        bindings: {amqp: {messageType: ship.resume}}
        payload: {$ref: "#/components/schemas/Scope"}
        examples:
          - payload: {}
      GET:
        bindings: {amqp: {messageType: GET}}
        payload: {$ref: "#/components/schemas/Raw"}
      PUT:
        bindings: {amqp: {messageType: PUT}}
        payload: {$ref: "#/components/schemas/Raw"}
        examples:
          - payload: {"durable":true}
      POST:
        bindings: {amqp: {messageType: POST}}
        payload: {$ref: "#/components/schemas/Raw"}
        examples:
          - payload: {"routing_key":"order.parked"}
      DELETE:
        bindings: {amqp: {messageType: DELETE}}
        payload: {$ref: "#/components/schemas/Raw"}
  replies:
    address: null
    description: The queue that a command names in reply_to, or direct reply-to.
    messages:
      progress:
        bindings: {amqp: {messageType: "102"}}
        payload: {$ref: "#/components/schemas/Counts"}
      accepted:
        bindings: {amqp: {messageType: "202"}}
        payload: {$ref: "#/components/schemas/Accepted"}
      page:
        bindings: {amqp: {messageType: "206"}}
        payload: {$ref: "#/components/schemas/Page"}
      failure:
        description: Its type is the status of the error's code.
        payload:
          type: object
          required: [error]
          properties:
            error: {$ref: "#/components/schemas/Error"}
            result: {type: object, description: "The method's result, if work had begun."}
      ping.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/PingResult"}
      describe.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/DescribeResult"}
      queues.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/QueuesResult"}
      exchanges.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/ExchangesResult"}
      bindings.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/BindingsResult"}
      routes.explain.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/ExplainResult"}
      messages.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/ListResult"}
      messages.summary.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/SummaryResult"}
      messages.requeue.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      messages.move.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      messages.copy.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      messages.delete.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      messages.export.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      messages.publish.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      jobs.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/JobsResult"}
      jobs.get.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Job"}
      jobs.cancel.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Job"}
      jobs.undo.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      trash.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/TrashResult"}
      trash.show.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/ListResult"}
      trash.empty.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Counts"}
      rules.list.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/RulesResult"}
      rules.run.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/RuleRun"}
      rules.pause.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Rule"}
      rules.resume.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Rule"}
      ship.status.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/ShipResult"}
      ship.pause.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Transport"}
      ship.resume.result:
        bindings: {amqp: {messageType: "200"}}
        payload: {$ref: "#/components/schemas/Transport"}
      GET.result:
        description: Its type is the management API's status.
        payload: {$ref: "#/components/schemas/Raw"}
      PUT.result:
        description: Its type is the management API's status.
        payload: {$ref: "#/components/schemas/Raw"}
      POST.result:
        description: Its type is the management API's status.
        payload: {$ref: "#/components/schemas/Raw"}
      DELETE.result:
        description: Its type is the management API's status.
        payload: {$ref: "#/components/schemas/Raw"}
  events:
    address: "job.{state}"
    parameters:
      state:
        enum:
          [running, done, failed, cancelled, interrupted]
    bindings:
      amqp:
        is: routingKey
        exchange: {name: warrener.events, type: topic, durable: true}
    messages:
      job:
        payload: {$ref: "#/components/schemas/Job"}
  kinds:
    address: dead_letters.new_kind
    bindings:
      amqp:
        is: routingKey
        exchange: {name: warrener.events, type: topic, durable: true}
    messages:
      kind:
        payload: {$ref: "#/components/schemas/NewKind"}
operations:
  ping:
    action: receive
    summary: "Check that an agent answers."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/ping"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/ping.result"
        - $ref: "#/channels/replies/messages/failure"
  describe:
    action: receive
    summary: "List every method with its JSON Schemas and an example."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/describe"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/describe.result"
        - $ref: "#/channels/replies/messages/failure"
  queues.list:
    action: receive
    summary: "List queues with their depth and dead-letter settings."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/queues.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/queues.list.result"
        - $ref: "#/channels/replies/messages/failure"
  exchanges.list:
    action: receive
    summary: "List exchanges."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/exchanges.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/exchanges.list.result"
        - $ref: "#/channels/replies/messages/failure"
  bindings.list:
    action: receive
    summary: "List what is bound to an exchange."
    description: "Target: exchange. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/bindings.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/bindings.list.result"
        - $ref: "#/channels/replies/messages/failure"
  routes.explain:
    action: receive
    summary: "Name the queues that a message would reach, without publishing it."
    description: "Target: exchange. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/routes.explain"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/routes.explain.result"
        - $ref: "#/channels/replies/messages/failure"
  messages.list:
    action: receive
    summary: "Show messages and leave them in the queue."
    description: "Target: queue. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.list.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.summary:
    action: receive
    summary: "Count a queue's messages by kind, largest group first."
    description: "Target: queue. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.summary"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.summary.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.requeue:
    action: receive
    summary: "Send messages back to where they failed."
    description: "Target: queue. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.requeue"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.requeue.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.move:
    action: receive
    summary: "Move messages to a queue or an exchange."
    description: "Target: queue. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.move"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.move.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.copy:
    action: receive
    summary: "Copy messages to a queue or an exchange, and keep the originals."
    description: "Target: queue. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.copy"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.copy.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.delete:
    action: receive
    summary: "Delete messages. They can be brought back from the trash for a day."
    description: "Target: queue. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.delete"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.delete.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  messages.export:
    action: receive
    summary: "Stream whole messages in pages, and leave them in the queue."
    description: "Target: queue. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.export"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.export.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
        - $ref: "#/channels/replies/messages/page"
  messages.publish:
    action: receive
    summary: "Publish messages, confirmed and mandatory."
    description: "Target: exchange. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/messages.publish"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/messages.publish.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/accepted"
  jobs.list:
    action: receive
    summary: "List jobs, newest first."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/jobs.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/jobs.list.result"
        - $ref: "#/channels/replies/messages/failure"
  jobs.get:
    action: receive
    summary: "Show one job."
    description: "Target: job. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/jobs.get"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/jobs.get.result"
        - $ref: "#/channels/replies/messages/failure"
  jobs.cancel:
    action: receive
    summary: "Stop a running job. What it has done stays done."
    description: "Target: job. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/jobs.cancel"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/jobs.cancel.result"
        - $ref: "#/channels/replies/messages/failure"
  jobs.undo:
    action: receive
    summary: "Put back what a job deleted, the originals of what it edited, or what is left of what it moved."
    description: "Target: job. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/jobs.undo"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/jobs.undo.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  trash.list:
    action: receive
    summary: "List the deletes and edits that can still be undone, newest first."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/trash.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/trash.list.result"
        - $ref: "#/channels/replies/messages/failure"
  trash.show:
    action: receive
    summary: "Show the messages that a job put in the trash."
    description: "Target: job. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/trash.show"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/trash.show.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  trash.empty:
    action: receive
    summary: "Delete for good the messages that a job put in the trash."
    description: "Target: job. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/trash.empty"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/trash.empty.result"
        - $ref: "#/channels/replies/messages/failure"
        - $ref: "#/channels/replies/messages/progress"
        - $ref: "#/channels/replies/messages/accepted"
  rules.list:
    action: receive
    summary: "Show the rules, their last and next run, and why one is failing."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/rules.list"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/rules.list.result"
        - $ref: "#/channels/replies/messages/failure"
  rules.run:
    action: receive
    summary: "Run a rule now, on the messages that are due."
    description: "Target: rule. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/rules.run"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/rules.run.result"
        - $ref: "#/channels/replies/messages/failure"
  rules.pause:
    action: receive
    summary: "Pause a rule on every replica, until it is resumed."
    description: "Target: rule. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/rules.pause"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/rules.pause.result"
        - $ref: "#/channels/replies/messages/failure"
  rules.resume:
    action: receive
    summary: "Resume a paused rule."
    description: "Target: rule. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/rules.resume"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/rules.resume.result"
        - $ref: "#/channels/replies/messages/failure"
  ship.status:
    action: receive
    summary: "Show the Redis transports."
    description: "Target: none. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/ship.status"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/ship.status.result"
        - $ref: "#/channels/replies/messages/failure"
  ship.pause:
    action: receive
    summary: "Pause a Redis transport. Its items wait in Redis."
    description: "Target: transport. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/ship.pause"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/ship.pause.result"
        - $ref: "#/channels/replies/messages/failure"
  ship.resume:
    action: receive
    summary: "Resume a paused Redis transport."
    description: "Target: transport. Role: operator."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/ship.resume"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/ship.resume.result"
        - $ref: "#/channels/replies/messages/failure"
  GET:
    action: receive
    summary: "Read from the management API."
    description: "Target: path. Role: viewer."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/GET"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/GET.result"
        - $ref: "#/channels/replies/messages/failure"
  PUT:
    action: receive
    summary: "Create or update through the management API."
    description: "Target: path. Role: admin."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/PUT"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/PUT.result"
        - $ref: "#/channels/replies/messages/failure"
  POST:
    action: receive
    summary: "Post to the management API."
    description: "Target: path. Role: admin."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/POST"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/POST.result"
        - $ref: "#/channels/replies/messages/failure"
  DELETE:
    action: receive
    summary: "Delete through the management API."
    description: "Target: path. Role: admin."
    channel: {$ref: "#/channels/commands"}
    messages:
      - $ref: "#/channels/commands/messages/DELETE"
    reply:
      channel: {$ref: "#/channels/replies"}
      messages:
        - $ref: "#/channels/replies/messages/DELETE.result"
        - $ref: "#/channels/replies/messages/failure"
  events:
    action: send
    summary: Announce that a job has started or ended.
    channel: {$ref: "#/channels/events"}
  kinds:
    action: send
    summary: Announce a kind of dead letter that a watched queue did not have before.
    channel: {$ref: "#/channels/kinds"}
components:
  schemas:
    Accepted:
      type: object
      properties:
        job: {type: string}
      required: [job]
      additionalProperties: false
    BindingsResult:
      type: object
      properties:
        bindings:
          type: ["null", array]
          items:
            type: object
            properties:
              source: {type: string}
              destination: {type: string}
              destination_type: {type: string, description: queue or exchange.}
              routing_key: {type: string}
              arguments: {type: object}
            required: [source, destination, destination_type, routing_key, arguments]
            additionalProperties: false
        total: {type: integer, description: Entries on all pages.}
        page: {type: integer}
        pages: {type: integer}
      required: [bindings, total, page, pages]
      additionalProperties: false
    Counts:
      type: object
      properties:
        job: {type: string, description: 'The job''s id, if the command was one.'}
        dry_run: {type: boolean, description: Nothing was changed; destinations says what would have been.}
        plan: {type: string, description: 'From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes.'}
        fits:
          type: ["null", integer]
          description: 'From a dry run whose destination has a length limit: how many of the messages it has room for.'
        undo_until:
          type: ["null", string]
          description: 'The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time.'
          format: date-time
        trash: {type: string, description: The queue that holds them meanwhile.}
        permanent: {type: boolean, description: 'The deleted messages, or the originals of edited ones, are gone for good.'}
        stream: {type: boolean, description: 'The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them.'}
        total: {type: integer, description: Messages in the queue at the start.}
        scanned: {type: integer, description: 'Messages looked at: removed + kept + in_doubt.'}
        matched: {type: integer, description: 'Messages that the selection picked, skipped ones included.'}
        removed: {type: integer, description: Messages that left the queue.}
        kept: {type: integer, description: Messages still in the queue.}
        in_doubt: {type: integer, description: Messages in flight at a fault. None is lost; each may exist twice.}
        missing: {type: integer, description: Messages of the plan that were no longer in the queue.}
        remaining:
          type: ["null", integer]
          description: Messages ready in the queue at the end.
        saved: {type: integer, description: Kept messages that their queue could not take back. They are in saved_to.}
        saved_to: {type: string, description: The durable queue that has the saved messages.}
        rotated: {type: integer, description: Kept messages that were republished to their queue.}
        published: {type: integer, description: Copies that the broker confirmed at a destination.}
        filter_errors: {type: integer, description: Messages on which the filter failed. They did not match.}
        hint: {type: string, description: What the messages showed to be wrong with the filter or the edit.}
        edits:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string}
              before:
                type: ["null", string]
                description: The decoded text; null if the body has none.
              after:
                type: ["null", string]
              truncated: {type: boolean, description: Both texts are excerpts that start shortly before the first change.}
            required: [checksum, before, after]
            additionalProperties: false
          description: 'From a dry run that edits bodies: the first few, before and after.'
        skipped:
          type: object
          description: Matches left in the queue, by reason.
          additionalProperties: {type: integer}
        destinations:
          type: object
          description: Copies by the queue that they reached.
          additionalProperties: {type: integer}
        to_vhost: {type: string, description: 'The virtual host of the destinations, if they are not in the source''s.'}
        to_broker: {type: string, description: 'The broker of the destinations, if the command named one.'}
        waiting: {type: string, description: 'While a job runs: canary during the trial''s wait, or destination while that is too deep or full.'}
        waiting_until:
          type: ["null", string]
          description: When the canary's wait ends.
          format: date-time
        complete: {type: boolean, description: False if the selection may have matches that were not looked at.}
        stopped: {type: string, description: 'Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error''s code.'}
      required: [total, scanned, matched, removed, kept, in_doubt, rotated, published, filter_errors, skipped, destinations, complete]
      additionalProperties: false
    DeleteRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        permanent: {type: boolean, description: 'Delete for good, with no trash and no undo: to free a disk, or to erase personal data.'}
      additionalProperties: false
    DescribeResult:
      type: object
      properties:
        version: {type: string}
        instance: {type: string, description: Which replica answered.}
        lacks:
          type: ["null", array]
          items: {type: string}
          description: What the agent has to work without, and what follows from that.
        methods:
          type: ["null", array]
          items:
            type: object
            properties:
              name: {type: string}
              summary: {type: string}
              target: {type: string, description: What the routing key names.}
              role: {type: string, description: The weakest role that may call it.}
              changes: {type: boolean}
              request:
                type: [object, "null"]
                description: The JSON Schema of the parameters.
              result:
                type: [object, "null"]
                description: The JSON Schema of the result.
              example:
                type: object
                properties:
                  target: {type: string}
                  body:
                    type: [object, "null"]
                required: [target, body]
                additionalProperties: false
            required: [name, summary, target, role, changes, request, result, example]
            additionalProperties: false
      required: [version, instance, methods]
      additionalProperties: false
    EmptyRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
      additionalProperties: false
    Error:
      type: object
      properties:
        code: {type: string}
        message: {type: string}
        hint: {type: string, description: What to try next; may be empty.}
        forceable: {type: boolean, description: 'The same command with force would go ahead, at the cost that the message names.'}
        offers_permanent: {type: boolean, description: 'The trash is what failed, so the same command with permanent would go ahead.'}
      required: [code, message, hint]
      additionalProperties: false
    ExchangesResult:
      type: object
      properties:
        exchanges:
          type: ["null", array]
          items:
            type: object
            properties:
              vhost: {type: string}
              name: {type: string}
              type: {type: string}
              internal: {type: boolean}
              alternate_exchange: {type: string}
            required: [vhost, name, type, internal]
            additionalProperties: false
        total: {type: integer, description: Entries on all pages.}
        page: {type: integer}
        pages: {type: integer}
      required: [exchanges, total, page, pages]
      additionalProperties: false
    ExplainRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        routing_key: {type: string, description: The message's routing key.}
        headers: {type: object, description: The message's headers.}
      additionalProperties: false
    ExplainResult:
      type: object
      properties:
        queues:
          type: ["null", array]
          items: {type: string}
          description: The queues that the message is sure to reach.
        exchanges:
          type: ["null", array]
          items: {type: string}
          description: The exchanges that it is sure to pass through.
        uncertain: {type: string, description: Why the agent cannot tell the whole route.}
        possible_queues:
          type: ["null", array]
          items: {type: string}
          description: 'With uncertain: further queues that it may reach.'
      required: [queues, exchanges]
      additionalProperties: false
    Job:
      type: object
      properties:
        job: {type: string, description: The id.}
        state: {type: string}
        caller: {type: string}
        reason: {type: string, description: 'Why, in the caller''s words.'}
        method: {type: string}
        vhost: {type: string}
        target: {type: string}
        queue: {type: string, description: 'If the target is another job: the queue that that job took messages from.'}
        selection:
          type: object
          properties:
            first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
            checksums:
              type: ["null", array]
              items: {type: string}
              description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
            where: {type: string, description: Only messages that match this CEL filter.}
            search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
            limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
            all: {type: boolean, description: Every message.}
          description: As given, but with at most 20 checksums and 4096 bytes of where.
          additionalProperties: false
        checksum_count: {type: integer, description: How many checksums the command gave.}
        to_queue: {type: string}
        to_exchange:
          type: ["null", string]
        to_routing_key:
          type: ["null", string]
        keep_routing_key: {type: boolean}
        to_vhost: {type: string}
        to_broker: {type: string}
        edited:
          type: ["null", array]
          items: {type: string}
          description: 'What the command edited: headers, body or both. The edit itself is not recorded.'
        pacing:
          type: ["null", object]
          properties:
            rate: {type: number, description: Send at most this many messages a second.}
            max_destination_depth: {type: integer, description: Wait while a destination holds this many messages.}
            canary:
              type: ["null", object]
              properties:
                count: {type: integer, description: How many to send first.}
                wait:
                  type: string
                  description: How long they get to fail again.
                  examples: [30s]
              description: Send a few first, and stop if any comes back.
              required: [count, wait]
              additionalProperties: false
          description: Its rate, depth and canary, if it has any.
          additionalProperties: false
        instance: {type: string, description: The replica that ran it.}
        started: {type: string, format: date-time}
        ended:
          type: ["null", string]
          format: date-time
        last_seen:
          type: ["null", string]
          description: When its counts were last recorded. If it has ended too, its process died, then or later.
          format: date-time
        cancelled_by:
          type: ["null", string]
          description: Who asked for it to stop.
        result:
          type: ["null", object]
          properties:
            job: {type: string, description: 'The job''s id, if the command was one.'}
            dry_run: {type: boolean, description: Nothing was changed; destinations says what would have been.}
            plan: {type: string, description: 'From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes.'}
            fits:
              type: ["null", integer]
              description: 'From a dry run whose destination has a length limit: how many of the messages it has room for.'
            undo_until:
              type: ["null", string]
              description: 'The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time.'
              format: date-time
            trash: {type: string, description: The queue that holds them meanwhile.}
            permanent: {type: boolean, description: 'The deleted messages, or the originals of edited ones, are gone for good.'}
            stream: {type: boolean, description: 'The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them.'}
            total: {type: integer, description: Messages in the queue at the start.}
            scanned: {type: integer, description: 'Messages looked at: removed + kept + in_doubt.'}
            matched: {type: integer, description: 'Messages that the selection picked, skipped ones included.'}
            removed: {type: integer, description: Messages that left the queue.}
            kept: {type: integer, description: Messages still in the queue.}
            in_doubt: {type: integer, description: Messages in flight at a fault. None is lost; each may exist twice.}
            missing: {type: integer, description: Messages of the plan that were no longer in the queue.}
            remaining:
              type: ["null", integer]
              description: Messages ready in the queue at the end.
            saved: {type: integer, description: Kept messages that their queue could not take back. They are in saved_to.}
            saved_to: {type: string, description: The durable queue that has the saved messages.}
            rotated: {type: integer, description: Kept messages that were republished to their queue.}
            published: {type: integer, description: Copies that the broker confirmed at a destination.}
            filter_errors: {type: integer, description: Messages on which the filter failed. They did not match.}
            hint: {type: string, description: What the messages showed to be wrong with the filter or the edit.}
            edits:
              type: ["null", array]
              items:
                type: object
                properties:
                  checksum: {type: string}
                  before:
                    type: ["null", string]
                    description: The decoded text; null if the body has none.
                  after:
                    type: ["null", string]
                  truncated: {type: boolean, description: Both texts are excerpts that start shortly before the first change.}
                required: [checksum, before, after]
                additionalProperties: false
              description: 'From a dry run that edits bodies: the first few, before and after.'
            skipped:
              type: object
              description: Matches left in the queue, by reason.
              additionalProperties: {type: integer}
            destinations:
              type: object
              description: Copies by the queue that they reached.
              additionalProperties: {type: integer}
            to_vhost: {type: string, description: 'The virtual host of the destinations, if they are not in the source''s.'}
            to_broker: {type: string, description: 'The broker of the destinations, if the command named one.'}
            waiting: {type: string, description: 'While a job runs: canary during the trial''s wait, or destination while that is too deep or full.'}
            waiting_until:
              type: ["null", string]
              description: When the canary's wait ends.
              format: date-time
            complete: {type: boolean, description: False if the selection may have matches that were not looked at.}
            stopped: {type: string, description: 'Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error''s code.'}
          description: The counts; while it runs, those so far.
          required: [total, scanned, matched, removed, kept, in_doubt, rotated, published, filter_errors, skipped, destinations, complete]
          additionalProperties: false
        error:
          type: ["null", object]
          properties:
            code: {type: string}
            message: {type: string}
            hint: {type: string, description: What to try next; may be empty.}
            forceable: {type: boolean, description: 'The same command with force would go ahead, at the cost that the message names.'}
            offers_permanent: {type: boolean, description: 'The trash is what failed, so the same command with permanent would go ahead.'}
          required: [code, message, hint]
          additionalProperties: false
      required: [job, state, caller, method, vhost, target, selection, instance, started]
      additionalProperties: false
    JobsRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        state: {type: string, description: 'Only jobs in this state: running, done, failed, cancelled or interrupted.'}
        caller: {type: string, description: 'Only the jobs of this user, or of rule:NAME.'}
        queue: {type: string, description: Only jobs that took messages from this queue or sent some to it.}
        since: {type: string, description: 'Only jobs that started then or later, such as 2h, yesterday, 14:30 or 2027-01-02 03:00.'}
        until: {type: string, description: Only jobs that started then or earlier. A date includes its whole day.}
        limit: {type: integer, description: 'At most this many (default 50, at most 1000).'}
      additionalProperties: false
    JobsResult:
      type: object
      properties:
        jobs:
          type: ["null", array]
          items:
            type: object
            properties:
              job: {type: string, description: The id.}
              state: {type: string}
              caller: {type: string}
              reason: {type: string, description: 'Why, in the caller''s words.'}
              method: {type: string}
              vhost: {type: string}
              target: {type: string}
              queue: {type: string, description: 'If the target is another job: the queue that that job took messages from.'}
              selection:
                type: object
                properties:
                  first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
                  checksums:
                    type: ["null", array]
                    items: {type: string}
                    description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
                  where: {type: string, description: Only messages that match this CEL filter.}
                  search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
                  limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
                  all: {type: boolean, description: Every message.}
                description: As given, but with at most 20 checksums and 4096 bytes of where.
                additionalProperties: false
              checksum_count: {type: integer, description: How many checksums the command gave.}
              to_queue: {type: string}
              to_exchange:
                type: ["null", string]
              to_routing_key:
                type: ["null", string]
              keep_routing_key: {type: boolean}
              to_vhost: {type: string}
              to_broker: {type: string}
              edited:
                type: ["null", array]
                items: {type: string}
                description: 'What the command edited: headers, body or both. The edit itself is not recorded.'
              pacing:
                type: ["null", object]
                properties:
                  rate: {type: number, description: Send at most this many messages a second.}
                  max_destination_depth: {type: integer, description: Wait while a destination holds this many messages.}
                  canary:
                    type: ["null", object]
                    properties:
                      count: {type: integer, description: How many to send first.}
                      wait:
                        type: string
                        description: How long they get to fail again.
                        examples: [30s]
                    description: Send a few first, and stop if any comes back.
                    required: [count, wait]
                    additionalProperties: false
                description: Its rate, depth and canary, if it has any.
                additionalProperties: false
              instance: {type: string, description: The replica that ran it.}
              started: {type: string, format: date-time}
              ended:
                type: ["null", string]
                format: date-time
              last_seen:
                type: ["null", string]
                description: When its counts were last recorded. If it has ended too, its process died, then or later.
                format: date-time
              cancelled_by:
                type: ["null", string]
                description: Who asked for it to stop.
              result:
                type: ["null", object]
                properties:
                  job: {type: string, description: 'The job''s id, if the command was one.'}
                  dry_run: {type: boolean, description: Nothing was changed; destinations says what would have been.}
                  plan: {type: string, description: 'From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes.'}
                  fits:
                    type: ["null", integer]
                    description: 'From a dry run whose destination has a length limit: how many of the messages it has room for.'
                  undo_until:
                    type: ["null", string]
                    description: 'The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time.'
                    format: date-time
                  trash: {type: string, description: The queue that holds them meanwhile.}
                  permanent: {type: boolean, description: 'The deleted messages, or the originals of edited ones, are gone for good.'}
                  stream: {type: boolean, description: 'The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them.'}
                  total: {type: integer, description: Messages in the queue at the start.}
                  scanned: {type: integer, description: 'Messages looked at: removed + kept + in_doubt.'}
                  matched: {type: integer, description: 'Messages that the selection picked, skipped ones included.'}
                  removed: {type: integer, description: Messages that left the queue.}
                  kept: {type: integer, description: Messages still in the queue.}
                  in_doubt: {type: integer, description: Messages in flight at a fault. None is lost; each may exist twice.}
                  missing: {type: integer, description: Messages of the plan that were no longer in the queue.}
                  remaining:
                    type: ["null", integer]
                    description: Messages ready in the queue at the end.
                  saved: {type: integer, description: Kept messages that their queue could not take back. They are in saved_to.}
                  saved_to: {type: string, description: The durable queue that has the saved messages.}
                  rotated: {type: integer, description: Kept messages that were republished to their queue.}
                  published: {type: integer, description: Copies that the broker confirmed at a destination.}
                  filter_errors: {type: integer, description: Messages on which the filter failed. They did not match.}
                  hint: {type: string, description: What the messages showed to be wrong with the filter or the edit.}
                  edits:
                    type: ["null", array]
                    items:
                      type: object
                      properties:
                        checksum: {type: string}
                        before:
                          type: ["null", string]
                          description: The decoded text; null if the body has none.
                        after:
                          type: ["null", string]
                        truncated: {type: boolean, description: Both texts are excerpts that start shortly before the first change.}
                      required: [checksum, before, after]
                      additionalProperties: false
                    description: 'From a dry run that edits bodies: the first few, before and after.'
                  skipped:
                    type: object
                    description: Matches left in the queue, by reason.
                    additionalProperties: {type: integer}
                  destinations:
                    type: object
                    description: Copies by the queue that they reached.
                    additionalProperties: {type: integer}
                  to_vhost: {type: string, description: 'The virtual host of the destinations, if they are not in the source''s.'}
                  to_broker: {type: string, description: 'The broker of the destinations, if the command named one.'}
                  waiting: {type: string, description: 'While a job runs: canary during the trial''s wait, or destination while that is too deep or full.'}
                  waiting_until:
                    type: ["null", string]
                    description: When the canary's wait ends.
                    format: date-time
                  complete: {type: boolean, description: False if the selection may have matches that were not looked at.}
                  stopped: {type: string, description: 'Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error''s code.'}
                description: The counts; while it runs, those so far.
                required: [total, scanned, matched, removed, kept, in_doubt, rotated, published, filter_errors, skipped, destinations, complete]
                additionalProperties: false
              error:
                type: ["null", object]
                properties:
                  code: {type: string}
                  message: {type: string}
                  hint: {type: string, description: What to try next; may be empty.}
                  forceable: {type: boolean, description: 'The same command with force would go ahead, at the cost that the message names.'}
                  offers_permanent: {type: boolean, description: 'The trash is what failed, so the same command with permanent would go ahead.'}
                required: [code, message, hint]
                additionalProperties: false
            required: [job, state, caller, method, vhost, target, selection, instance, started]
            additionalProperties: false
      required: [jobs]
      additionalProperties: false
    ListRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        max_body: {type: integer, description: Cut bodies after this many bytes (default 65536).}
      additionalProperties: false
    ListResult:
      type: object
      properties:
        messages:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string, description: Identifies the message in first and checksums.}
              exchange: {type: string}
              routing_key: {type: string}
              redelivered: {type: boolean}
              properties:
                type: object
                properties:
                  priority:
                    type: ["null", integer]
                    description: 0 is not the same as none, which a quorum queue takes for 4 from RabbitMQ 4.3.
                    minimum: 0
                    maximum: 255
                  content_type: {type: string}
                  content_encoding: {type: string}
                  delivery_mode: {type: integer, description: '1 is transient, 2 persistent.', minimum: 0, maximum: 255}
                  correlation_id: {type: string}
                  reply_to: {type: string}
                  expiration: {type: string}
                  message_id: {type: string}
                  timestamp:
                    type: ["null", string]
                    format: date-time
                  raw_timestamp: {type: integer, description: 'The timestamp''s number, where it is no time that RFC 3339 can spell.'}
                  type: {type: string}
                  user_id: {type: string}
                  app_id: {type: string}
                additionalProperties: false
              headers: {type: object}
              types:
                type: object
                description: By JSON Pointer, the AMQP type of each value whose plain form does not tell it.
                additionalProperties: {type: string}
              body: {type: string}
              body_encoding: {type: string, description: text or base64; binary with msgpack.}
              size: {type: integer, description: Bytes in the whole body.}
              truncated: {type: boolean, description: Only the start of the body is here.}
              origin:
                type: ["null", object]
                properties:
                  queue: {type: string, description: Empty where the framework does not record it.}
                  exchange: {type: string}
                  routing_key: {type: string}
                  reason: {type: string}
                  error: {type: string, description: 'The error text, where the framework records one.'}
                  time:
                    type: ["null", string]
                    format: date-time
                  deaths: {type: integer, description: How often it has failed.}
                  convention: {type: string, description: 'The framework that was recognised, or x-death.'}
                  elsewhere: {type: string, description: 'Set if it failed in another vhost or broker, and came here by a move, the Shovel or federation: where from.'}
                required: [queue, exchange, routing_key, reason, error, deaths, convention]
                additionalProperties: false
              amqp10:
                type: ["null", object]
                properties:
                  sections: {type: string, description: 'The encoded annotations, bare message and footer, without the bytes that are in body.', contentEncoding: base64}
                  checksum: {type: string, description: 'Like the message''s checksum, but it also covers these parts.'}
                  to: {type: string}
                  subject: {type: string}
                  reply_to: {type: string}
                  message_id: {type: string, description: A binary one is in hex.}
                  message_id_type: {type: string, description: 'string, uuid, ulong or binary.'}
                  correlation_id: {type: string}
                  correlation_id_type: {type: string}
                  creation_time:
                    type: ["null", string]
                    format: date-time
                  absolute_expiry_time:
                    type: ["null", string]
                    format: date-time
                  group_id: {type: string}
                  group_sequence:
                    type: ["null", integer]
                    minimum: 0
                    maximum: 4294967295
                  reply_to_group_id: {type: string}
                  body_type: {type: string, description: 'data, value or sequence.'}
                  application_properties:
                    type: object
                    description: As text. headers has them with their types.
                    additionalProperties: {type: string}
                  footer:
                    type: object
                    description: As text.
                    additionalProperties: {type: string}
                description: The parts that only AMQP 1.0 has.
                additionalProperties: false
              decoded:
                type: ["null", object]
                properties:
                  via:
                    type: ["null", array]
                    items: {type: string}
                    description: The steps from the stored bytes to the text, such as gzip, iso-8859-1 or msgpack.
                  text: {type: string, description: 'For msgpack and protobuf, their JSON.'}
                  truncated: {type: boolean, description: Only the start of the text is here.}
                description: 'In a list: the body as text, unless it is stored as that text.'
                required: [via, text]
                additionalProperties: false
              decode_error: {type: string, description: 'In a list: why the body cannot be read as it is labelled.'}
              requeue: {type: string, description: 'In an export: ok, or the reason for which a requeue would skip the message.'}
            additionalProperties: false
        job: {type: string, description: 'The job''s id, if the command was one.'}
        dry_run: {type: boolean, description: Nothing was changed; destinations says what would have been.}
        plan: {type: string, description: 'From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes.'}
        fits:
          type: ["null", integer]
          description: 'From a dry run whose destination has a length limit: how many of the messages it has room for.'
        undo_until:
          type: ["null", string]
          description: 'The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time.'
          format: date-time
        trash: {type: string, description: The queue that holds them meanwhile.}
        permanent: {type: boolean, description: 'The deleted messages, or the originals of edited ones, are gone for good.'}
        stream: {type: boolean, description: 'The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them.'}
        total: {type: integer, description: Messages in the queue at the start.}
        scanned: {type: integer, description: 'Messages looked at: removed + kept + in_doubt.'}
        matched: {type: integer, description: 'Messages that the selection picked, skipped ones included.'}
        removed: {type: integer, description: Messages that left the queue.}
        kept: {type: integer, description: Messages still in the queue.}
        in_doubt: {type: integer, description: Messages in flight at a fault. None is lost; each may exist twice.}
        missing: {type: integer, description: Messages of the plan that were no longer in the queue.}
        remaining:
          type: ["null", integer]
          description: Messages ready in the queue at the end.
        saved: {type: integer, description: Kept messages that their queue could not take back. They are in saved_to.}
        saved_to: {type: string, description: The durable queue that has the saved messages.}
        rotated: {type: integer, description: Kept messages that were republished to their queue.}
        published: {type: integer, description: Copies that the broker confirmed at a destination.}
        filter_errors: {type: integer, description: Messages on which the filter failed. They did not match.}
        hint: {type: string, description: What the messages showed to be wrong with the filter or the edit.}
        edits:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string}
              before:
                type: ["null", string]
                description: The decoded text; null if the body has none.
              after:
                type: ["null", string]
              truncated: {type: boolean, description: Both texts are excerpts that start shortly before the first change.}
            required: [checksum, before, after]
            additionalProperties: false
          description: 'From a dry run that edits bodies: the first few, before and after.'
        skipped:
          type: object
          description: Matches left in the queue, by reason.
          additionalProperties: {type: integer}
        destinations:
          type: object
          description: Copies by the queue that they reached.
          additionalProperties: {type: integer}
        to_vhost: {type: string, description: 'The virtual host of the destinations, if they are not in the source''s.'}
        to_broker: {type: string, description: 'The broker of the destinations, if the command named one.'}
        waiting: {type: string, description: 'While a job runs: canary during the trial''s wait, or destination while that is too deep or full.'}
        waiting_until:
          type: ["null", string]
          description: When the canary's wait ends.
          format: date-time
        complete: {type: boolean, description: False if the selection may have matches that were not looked at.}
        stopped: {type: string, description: 'Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error''s code.'}
      required: [messages, total, scanned, matched, removed, kept, in_doubt, rotated, published, filter_errors, skipped, destinations, complete]
      additionalProperties: false
    ListingRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        name: {type: string, description: 'Only names that contain this text, in any letter case.'}
        page: {type: integer, description: 'Which page, from 1.'}
        page_size: {type: integer, description: 'Entries on a page (default 1000, at most 10000).'}
      additionalProperties: false
    MoveRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        to_queue: {type: string, description: The destination queue.}
        to_exchange:
          type: ["null", string]
          description: The destination exchange.
        to_routing_key:
          type: ["null", string]
          description: 'The key to use with to_exchange (default: each message''s own).'
        keep_routing_key: {type: boolean, description: 'Give each message its own routing key in to_queue, in place of the queue''s name.'}
        to_vhost: {type: string, description: 'The destination''s virtual host (default: the source''s, or with to_broker the one in that broker''s URL).'}
        to_broker: {type: string, description: 'The destination''s broker, by its name in the configuration file. It needs the operator role.'}
        adopt_origins: {type: boolean, description: 'The destination''s vhost takes over from the one where the messages failed: a requeue there sends them to its queues of the same names.'}
        set_headers: {type: object, description: Headers to add or replace.}
        remove_headers:
          type: ["null", array]
          items: {type: string}
          description: Headers to remove.
        patch:
          type: [object, string]
          description: A JSON merge patch for every selected body. A null removes a member.
        body:
          type: ["null", string]
          description: A new body, when exactly one checksum is selected. Text is encoded as the message is labelled.
        body_encoding: {type: string, description: 'How body is given: text (the default), or base64 for the exact bytes to store.'}
        permanent: {type: boolean, description: 'With an edit: do not keep the originals in the trash.'}
        rate: {type: number, description: Send at most this many messages a second.}
        max_destination_depth: {type: integer, description: Wait while a destination holds this many messages.}
        canary:
          type: ["null", object]
          properties:
            count: {type: integer, description: How many to send first.}
            wait:
              type: string
              description: How long they get to fail again.
              examples: [30s]
          description: Send a few first, and stop if any comes back.
          required: [count, wait]
          additionalProperties: false
      additionalProperties: false
    NewKind:
      type: object
      properties:
        vhost: {type: string}
        queue: {type: string, description: The watched queue.}
        origin: {type: string, description: 'The queue where the messages failed, or unknown, or other.'}
        reason: {type: string, description: 'Why they failed, or unknown, or other.'}
        count: {type: integer, description: How many there were when the queue was read.}
        oldest:
          type: ["null", string]
          description: The earliest failure, or else timestamp; null if no message has one.
          format: date-time
        where: {type: string, description: 'A filter that selects exactly these messages, by a digest of their origin, reason and error.'}
      required: [vhost, queue, origin, reason, count, oldest, where]
      additionalProperties: false
    Page:
      type: object
      properties:
        messages:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string, description: Identifies the message in first and checksums.}
              exchange: {type: string}
              routing_key: {type: string}
              redelivered: {type: boolean}
              properties:
                type: object
                properties:
                  priority:
                    type: ["null", integer]
                    description: 0 is not the same as none, which a quorum queue takes for 4 from RabbitMQ 4.3.
                    minimum: 0
                    maximum: 255
                  content_type: {type: string}
                  content_encoding: {type: string}
                  delivery_mode: {type: integer, description: '1 is transient, 2 persistent.', minimum: 0, maximum: 255}
                  correlation_id: {type: string}
                  reply_to: {type: string}
                  expiration: {type: string}
                  message_id: {type: string}
                  timestamp:
                    type: ["null", string]
                    format: date-time
                  raw_timestamp: {type: integer, description: 'The timestamp''s number, where it is no time that RFC 3339 can spell.'}
                  type: {type: string}
                  user_id: {type: string}
                  app_id: {type: string}
                additionalProperties: false
              headers: {type: object}
              types:
                type: object
                description: By JSON Pointer, the AMQP type of each value whose plain form does not tell it.
                additionalProperties: {type: string}
              body: {type: string}
              body_encoding: {type: string, description: text or base64; binary with msgpack.}
              size: {type: integer, description: Bytes in the whole body.}
              truncated: {type: boolean, description: Only the start of the body is here.}
              origin:
                type: ["null", object]
                properties:
                  queue: {type: string, description: Empty where the framework does not record it.}
                  exchange: {type: string}
                  routing_key: {type: string}
                  reason: {type: string}
                  error: {type: string, description: 'The error text, where the framework records one.'}
                  time:
                    type: ["null", string]
                    format: date-time
                  deaths: {type: integer, description: How often it has failed.}
                  convention: {type: string, description: 'The framework that was recognised, or x-death.'}
                  elsewhere: {type: string, description: 'Set if it failed in another vhost or broker, and came here by a move, the Shovel or federation: where from.'}
                required: [queue, exchange, routing_key, reason, error, deaths, convention]
                additionalProperties: false
              amqp10:
                type: ["null", object]
                properties:
                  sections: {type: string, description: 'The encoded annotations, bare message and footer, without the bytes that are in body.', contentEncoding: base64}
                  checksum: {type: string, description: 'Like the message''s checksum, but it also covers these parts.'}
                  to: {type: string}
                  subject: {type: string}
                  reply_to: {type: string}
                  message_id: {type: string, description: A binary one is in hex.}
                  message_id_type: {type: string, description: 'string, uuid, ulong or binary.'}
                  correlation_id: {type: string}
                  correlation_id_type: {type: string}
                  creation_time:
                    type: ["null", string]
                    format: date-time
                  absolute_expiry_time:
                    type: ["null", string]
                    format: date-time
                  group_id: {type: string}
                  group_sequence:
                    type: ["null", integer]
                    minimum: 0
                    maximum: 4294967295
                  reply_to_group_id: {type: string}
                  body_type: {type: string, description: 'data, value or sequence.'}
                  application_properties:
                    type: object
                    description: As text. headers has them with their types.
                    additionalProperties: {type: string}
                  footer:
                    type: object
                    description: As text.
                    additionalProperties: {type: string}
                description: The parts that only AMQP 1.0 has.
                additionalProperties: false
              decoded:
                type: ["null", object]
                properties:
                  via:
                    type: ["null", array]
                    items: {type: string}
                    description: The steps from the stored bytes to the text, such as gzip, iso-8859-1 or msgpack.
                  text: {type: string, description: 'For msgpack and protobuf, their JSON.'}
                  truncated: {type: boolean, description: Only the start of the text is here.}
                description: 'In a list: the body as text, unless it is stored as that text.'
                required: [via, text]
                additionalProperties: false
              decode_error: {type: string, description: 'In a list: why the body cannot be read as it is labelled.'}
              requeue: {type: string, description: 'In an export: ok, or the reason for which a requeue would skip the message.'}
            additionalProperties: false
      required: [messages]
      additionalProperties: false
    PingResult:
      type: object
      properties:
        version: {type: string}
        instance: {type: string, description: Which replica answered.}
        lacks:
          type: ["null", array]
          items: {type: string}
          description: What the agent has to work without, and what follows from that.
      required: [version, instance]
      additionalProperties: false
    PublishRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        messages:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string, description: Identifies the message in first and checksums.}
              exchange: {type: string}
              routing_key: {type: string}
              redelivered: {type: boolean}
              properties:
                type: object
                properties:
                  priority:
                    type: ["null", integer]
                    description: 0 is not the same as none, which a quorum queue takes for 4 from RabbitMQ 4.3.
                    minimum: 0
                    maximum: 255
                  content_type: {type: string}
                  content_encoding: {type: string}
                  delivery_mode: {type: integer, description: '1 is transient, 2 persistent.', minimum: 0, maximum: 255}
                  correlation_id: {type: string}
                  reply_to: {type: string}
                  expiration: {type: string}
                  message_id: {type: string}
                  timestamp:
                    type: ["null", string]
                    format: date-time
                  raw_timestamp: {type: integer, description: 'The timestamp''s number, where it is no time that RFC 3339 can spell.'}
                  type: {type: string}
                  user_id: {type: string}
                  app_id: {type: string}
                additionalProperties: false
              headers: {type: object}
              types:
                type: object
                description: By JSON Pointer, the AMQP type of each value whose plain form does not tell it.
                additionalProperties: {type: string}
              body: {type: string}
              body_encoding: {type: string, description: text or base64; binary with msgpack.}
              size: {type: integer, description: Bytes in the whole body.}
              truncated: {type: boolean, description: Only the start of the body is here.}
              origin:
                type: ["null", object]
                properties:
                  queue: {type: string, description: Empty where the framework does not record it.}
                  exchange: {type: string}
                  routing_key: {type: string}
                  reason: {type: string}
                  error: {type: string, description: 'The error text, where the framework records one.'}
                  time:
                    type: ["null", string]
                    format: date-time
                  deaths: {type: integer, description: How often it has failed.}
                  convention: {type: string, description: 'The framework that was recognised, or x-death.'}
                  elsewhere: {type: string, description: 'Set if it failed in another vhost or broker, and came here by a move, the Shovel or federation: where from.'}
                required: [queue, exchange, routing_key, reason, error, deaths, convention]
                additionalProperties: false
              amqp10:
                type: ["null", object]
                properties:
                  sections: {type: string, description: 'The encoded annotations, bare message and footer, without the bytes that are in body.', contentEncoding: base64}
                  checksum: {type: string, description: 'Like the message''s checksum, but it also covers these parts.'}
                  to: {type: string}
                  subject: {type: string}
                  reply_to: {type: string}
                  message_id: {type: string, description: A binary one is in hex.}
                  message_id_type: {type: string, description: 'string, uuid, ulong or binary.'}
                  correlation_id: {type: string}
                  correlation_id_type: {type: string}
                  creation_time:
                    type: ["null", string]
                    format: date-time
                  absolute_expiry_time:
                    type: ["null", string]
                    format: date-time
                  group_id: {type: string}
                  group_sequence:
                    type: ["null", integer]
                    minimum: 0
                    maximum: 4294967295
                  reply_to_group_id: {type: string}
                  body_type: {type: string, description: 'data, value or sequence.'}
                  application_properties:
                    type: object
                    description: As text. headers has them with their types.
                    additionalProperties: {type: string}
                  footer:
                    type: object
                    description: As text.
                    additionalProperties: {type: string}
                description: The parts that only AMQP 1.0 has.
                additionalProperties: false
              decoded:
                type: ["null", object]
                properties:
                  via:
                    type: ["null", array]
                    items: {type: string}
                    description: The steps from the stored bytes to the text, such as gzip, iso-8859-1 or msgpack.
                  text: {type: string, description: 'For msgpack and protobuf, their JSON.'}
                  truncated: {type: boolean, description: Only the start of the text is here.}
                description: 'In a list: the body as text, unless it is stored as that text.'
                required: [via, text]
                additionalProperties: false
              decode_error: {type: string, description: 'In a list: why the body cannot be read as it is labelled.'}
              requeue: {type: string, description: 'In an export: ok, or the reason for which a requeue would skip the message.'}
            additionalProperties: false
          description: Messages as list and export give them. Each goes out with its own routing_key.
        to_queue: {type: string, description: 'Reach only this queue, whatever the routing keys. The target stays empty.'}
        dry_run: {type: boolean, description: 'Check the messages, name their destinations and publish nothing.'}
        plan: {type: string, description: 'The plan from a dry run of the same command, with which it runs only once.'}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
      required: [messages]
      additionalProperties: false
    QueuesRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        name: {type: string, description: 'Only names that contain this text, in any letter case.'}
        page: {type: integer, description: 'Which page, from 1.'}
        page_size: {type: integer, description: 'Entries on a page (default 1000, at most 10000).'}
        dead_letters_first: {type: boolean, description: 'Start with those that hold dead letters, then others that hold messages, deepest first.'}
      additionalProperties: false
    QueuesResult:
      type: object
      properties:
        queues:
          type: ["null", array]
          items:
            type: object
            properties:
              vhost: {type: string}
              name: {type: string}
              type: {type: string}
              messages: {type: integer, description: Ready and unacknowledged.}
              consumers: {type: integer}
              dead_letter_exchange:
                type: ["null", string]
                description: Null if it has none; empty for the default exchange.
              dead_letter_routing_key:
                type: ["null", string]
              receives_dead_letters: {type: boolean, description: 'Another queue dead-letters failures into it, or it is named as a framework''s error queue is.'}
            required: [vhost, name, type, messages, consumers, dead_letter_exchange, receives_dead_letters]
            additionalProperties: false
        total: {type: integer, description: Entries on all pages.}
        page: {type: integer}
        pages: {type: integer}
      required: [queues, total, page, pages]
      additionalProperties: false
    Raw: {description: 'JSON, as the management API defines it.'}
    RequeueRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        via: {type: string, description: queue (the default) reaches only the queue where a message failed; exchange uses its original exchange.}
        to_queue: {type: string, description: Use this queue as every message's origin.}
        set_headers: {type: object, description: Headers to add or replace.}
        remove_headers:
          type: ["null", array]
          items: {type: string}
          description: Headers to remove.
        patch:
          type: [object, string]
          description: A JSON merge patch for every selected body. A null removes a member.
        body:
          type: ["null", string]
          description: A new body, when exactly one checksum is selected. Text is encoded as the message is labelled.
        body_encoding: {type: string, description: 'How body is given: text (the default), or base64 for the exact bytes to store.'}
        permanent: {type: boolean, description: 'With an edit: do not keep the originals in the trash.'}
        rate: {type: number, description: Send at most this many messages a second.}
        max_destination_depth: {type: integer, description: Wait while a destination holds this many messages.}
        canary:
          type: ["null", object]
          properties:
            count: {type: integer, description: How many to send first.}
            wait:
              type: string
              description: How long they get to fail again.
              examples: [30s]
          description: Send a few first, and stop if any comes back.
          required: [count, wait]
          additionalProperties: false
      additionalProperties: false
    Rule:
      type: object
      properties:
        name: {type: string}
        state: {type: string, description: 'active, paused or failing.'}
        queues: {type: string, description: The pattern for the names of its queues.}
        vhosts: {type: string}
        where: {type: string}
        every:
          type: string
          examples: [30s]
        retry:
          type: ["null", array]
          items:
            type: string
            examples: [30s]
        rate: {type: number}
        after:
          type: string
          examples: [30s]
        move_to: {type: string}
        delete: {type: boolean}
        paused: {type: boolean}
        paused_by: {type: string, description: 'The user who paused it, or rule:NAME if it paused itself.'}
        paused_since:
          type: ["null", string]
          format: date-time
        paused_reason: {type: string}
        last_run:
          type: ["null", string]
          description: When one of its queues was last read for it.
          format: date-time
        last_job: {type: string, description: Its newest job.}
        next_run:
          type: ["null", string]
          description: When a message is next due. Without one it runs when a queue changes.
          format: date-time
        waiting: {type: integer, description: Messages that it will act on later.}
        skipped:
          type: object
          description: Messages that it covers and cannot act on, by reason.
          additionalProperties: {type: integer}
        error: {type: string, description: Why it is failing.}
      required: [name, state, queues, every, paused, waiting]
      additionalProperties: false
    RulePauseRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        reason: {type: string, description: 'Why, for whoever finds the rule paused.'}
      additionalProperties: false
    RuleRun:
      type: object
      properties:
        rule: {type: string}
        dry_run: {type: boolean, description: Nothing was changed; the counts say what would have been.}
        matched: {type: integer, description: Messages that the rule covers.}
        requeued: {type: integer}
        moved: {type: integer}
        deleted: {type: integer}
        waiting: {type: integer, description: Messages that it will act on later.}
        skipped:
          type: object
          description: Messages that it cannot act on, by reason.
          additionalProperties: {type: integer}
        jobs:
          type: ["null", array]
          items: {type: string}
        queues:
          type: ["null", array]
          items:
            type: object
            properties:
              vhost: {type: string}
              queue: {type: string}
              matched: {type: integer, description: Messages that the rule covers.}
              requeued: {type: integer}
              moved: {type: integer}
              deleted: {type: integer}
              waiting: {type: integer, description: Messages that it will act on later.}
              skipped:
                type: object
                description: Messages that it cannot act on, by reason.
                additionalProperties: {type: integer}
              jobs:
                type: ["null", array]
                items: {type: string}
              next_due:
                type: ["null", string]
                description: When the first of the waiting messages is due.
                format: date-time
              complete: {type: boolean, description: False if the run did not read the whole queue.}
              hint: {type: string, description: What the messages showed to be wrong with the rule's filter.}
              error:
                type: ["null", object]
                properties:
                  code: {type: string}
                  message: {type: string}
                  hint: {type: string, description: What to try next; may be empty.}
                  forceable: {type: boolean, description: 'The same command with force would go ahead, at the cost that the message names.'}
                  offers_permanent: {type: boolean, description: 'The trash is what failed, so the same command with permanent would go ahead.'}
                required: [code, message, hint]
                additionalProperties: false
            required: [vhost, queue, matched, requeued, moved, deleted, waiting, complete]
            additionalProperties: false
      required: [rule, matched, requeued, moved, deleted, waiting, queues]
      additionalProperties: false
    RuleRunRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        dry_run: {type: boolean, description: Count what the rule would do now and change nothing.}
      additionalProperties: false
    RulesResult:
      type: object
      properties:
        rules:
          type: ["null", array]
          items:
            type: object
            properties:
              name: {type: string}
              state: {type: string, description: 'active, paused or failing.'}
              queues: {type: string, description: The pattern for the names of its queues.}
              vhosts: {type: string}
              where: {type: string}
              every:
                type: string
                examples: [30s]
              retry:
                type: ["null", array]
                items:
                  type: string
                  examples: [30s]
              rate: {type: number}
              after:
                type: string
                examples: [30s]
              move_to: {type: string}
              delete: {type: boolean}
              paused: {type: boolean}
              paused_by: {type: string, description: 'The user who paused it, or rule:NAME if it paused itself.'}
              paused_since:
                type: ["null", string]
                format: date-time
              paused_reason: {type: string}
              last_run:
                type: ["null", string]
                description: When one of its queues was last read for it.
                format: date-time
              last_job: {type: string, description: Its newest job.}
              next_run:
                type: ["null", string]
                description: When a message is next due. Without one it runs when a queue changes.
                format: date-time
              waiting: {type: integer, description: Messages that it will act on later.}
              skipped:
                type: object
                description: Messages that it covers and cannot act on, by reason.
                additionalProperties: {type: integer}
              error: {type: string, description: Why it is failing.}
            required: [name, state, queues, every, paused, waiting]
            additionalProperties: false
          description: In the order of the configuration file.
      required: [rules]
      additionalProperties: false
    ScanRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
      additionalProperties: false
    Scope:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
      additionalProperties: false
    ShipResult:
      type: object
      properties:
        transports:
          type: ["null", array]
          items:
            type: object
            properties:
              name: {type: string, description: 'The queue; its list is queue:NAME.'}
              state: {type: string, description: 'running, waiting (for a replica to take it), paused or failing.'}
              backlog: {type: integer, description: 'Items waiting in Redis, those in flight included.'}
              in_flight: {type: integer, description: Items taken off the list and not yet confirmed.}
              shipped: {type: integer, description: Items that RabbitMQ has confirmed.}
              oversize: {type: integer, description: Items moved to the side list because they were too large.}
              owner: {type: string, description: The replica that ships it.}
              last_success:
                type: ["null", string]
                description: When an item was last shipped.
                format: date-time
              error: {type: string, description: Why it is failing.}
              failing_since:
                type: ["null", string]
                format: date-time
            required: [name, state, backlog, in_flight, shipped, oversize]
            additionalProperties: false
      required: [transports]
      additionalProperties: false
    SummaryRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        first: {type: string, description: 'Only the head message, and only if it has this checksum.'}
        checksums:
          type: ["null", array]
          items: {type: string}
          description: One message for each checksum, wherever it is. The first 16 or more digits of one will do.
        where: {type: string, description: Only messages that match this CEL filter.}
        search: {type: string, description: 'Only messages with this text, in any letter case, in their body, headers, properties or routing key.'}
        limit: {type: integer, description: Act on at most this many matches. Skipped ones do not count.}
        all: {type: boolean, description: Every message.}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        group_by:
          type: ["null", array]
          items: {type: string}
          description: 'CEL expressions to group by (default: origin queue, reason and error).'
        max_groups: {type: integer, description: 'Give at most this many groups and count the rest as other (default 100, at most 1000).'}
      additionalProperties: false
    SummaryResult:
      type: object
      properties:
        group_by:
          type: ["null", array]
          items: {type: string}
          description: The expressions that each key holds the values of.
        groups:
          type: ["null", array]
          items:
            type: object
            properties:
              key:
                type: ["null", array]
                items:
                  type: ["null", string]
                description: One value for each expression, as text cut to 256 bytes; null where the expression fails or gives null.
              route:
                type: ["null", object]
                properties:
                  exchange: {type: string}
                  routing_key: {type: string}
                description: In the default summary, what the messages were published with, if their origin names no queue.
                required: [exchange, routing_key]
                additionalProperties: false
              count: {type: integer}
              oldest:
                type: ["null", string]
                description: The earliest failure, or else timestamp; null if no message has one.
                format: date-time
              newest:
                type: ["null", string]
                format: date-time
              where: {type: string, description: A filter that selects exactly this group.}
              skipped: {type: integer, description: How many of them a requeue without to_queue would skip.}
              skip_reason: {type: string, description: Why it would skip the first of those.}
            required: [key, count, oldest, newest, where]
            additionalProperties: false
        other: {type: integer, description: Matches that are in none of the groups given.}
        job: {type: string, description: 'The job''s id, if the command was one.'}
        dry_run: {type: boolean, description: Nothing was changed; destinations says what would have been.}
        plan: {type: string, description: 'From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes.'}
        fits:
          type: ["null", integer]
          description: 'From a dry run whose destination has a length limit: how many of the messages it has room for.'
        undo_until:
          type: ["null", string]
          description: 'The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time.'
          format: date-time
        trash: {type: string, description: The queue that holds them meanwhile.}
        permanent: {type: boolean, description: 'The deleted messages, or the originals of edited ones, are gone for good.'}
        stream: {type: boolean, description: 'The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them.'}
        total: {type: integer, description: Messages in the queue at the start.}
        scanned: {type: integer, description: 'Messages looked at: removed + kept + in_doubt.'}
        matched: {type: integer, description: 'Messages that the selection picked, skipped ones included.'}
        removed: {type: integer, description: Messages that left the queue.}
        kept: {type: integer, description: Messages still in the queue.}
        in_doubt: {type: integer, description: Messages in flight at a fault. None is lost; each may exist twice.}
        missing: {type: integer, description: Messages of the plan that were no longer in the queue.}
        remaining:
          type: ["null", integer]
          description: Messages ready in the queue at the end.
        saved: {type: integer, description: Kept messages that their queue could not take back. They are in saved_to.}
        saved_to: {type: string, description: The durable queue that has the saved messages.}
        rotated: {type: integer, description: Kept messages that were republished to their queue.}
        published: {type: integer, description: Copies that the broker confirmed at a destination.}
        filter_errors: {type: integer, description: Messages on which the filter failed. They did not match.}
        hint: {type: string, description: What the messages showed to be wrong with the filter or the edit.}
        edits:
          type: ["null", array]
          items:
            type: object
            properties:
              checksum: {type: string}
              before:
                type: ["null", string]
                description: The decoded text; null if the body has none.
              after:
                type: ["null", string]
              truncated: {type: boolean, description: Both texts are excerpts that start shortly before the first change.}
            required: [checksum, before, after]
            additionalProperties: false
          description: 'From a dry run that edits bodies: the first few, before and after.'
        skipped:
          type: object
          description: Matches left in the queue, by reason.
          additionalProperties: {type: integer}
        destinations:
          type: object
          description: Copies by the queue that they reached.
          additionalProperties: {type: integer}
        to_vhost: {type: string, description: 'The virtual host of the destinations, if they are not in the source''s.'}
        to_broker: {type: string, description: 'The broker of the destinations, if the command named one.'}
        waiting: {type: string, description: 'While a job runs: canary during the trial''s wait, or destination while that is too deep or full.'}
        waiting_until:
          type: ["null", string]
          description: When the canary's wait ends.
          format: date-time
        complete: {type: boolean, description: False if the selection may have matches that were not looked at.}
        stopped: {type: string, description: 'Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error''s code.'}
      required: [group_by, groups, other, total, scanned, matched, removed, kept, in_doubt, rotated, published, filter_errors, skipped, destinations, complete]
      additionalProperties: false
    Transport:
      type: object
      properties:
        name: {type: string, description: 'The queue; its list is queue:NAME.'}
        state: {type: string, description: 'running, waiting (for a replica to take it), paused or failing.'}
        backlog: {type: integer, description: 'Items waiting in Redis, those in flight included.'}
        in_flight: {type: integer, description: Items taken off the list and not yet confirmed.}
        shipped: {type: integer, description: Items that RabbitMQ has confirmed.}
        oversize: {type: integer, description: Items moved to the side list because they were too large.}
        owner: {type: string, description: The replica that ships it.}
        last_success:
          type: ["null", string]
          description: When an item was last shipped.
          format: date-time
        error: {type: string, description: Why it is failing.}
        failing_since:
          type: ["null", string]
          format: date-time
      required: [name, state, backlog, in_flight, shipped, oversize]
      additionalProperties: false
    TrashRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        queue: {type: string, description: Only what was taken from this queue.}
      additionalProperties: false
    TrashResult:
      type: object
      properties:
        trash:
          type: ["null", array]
          items:
            type: object
            properties:
              job: {type: string, description: The id to give to jobs.undo.}
              vhost: {type: string}
              queue: {type: string, description: Where the messages were taken from.}
              method: {type: string, description: 'messages.delete, or the method that edited the messages.'}
              caller: {type: string}
              messages: {type: integer}
              started: {type: string, format: date-time}
              undo_until: {type: string, format: date-time}
              trash_queue: {type: string, description: The queue that holds the messages meanwhile.}
            required: [job, vhost, queue, method, caller, messages, started, undo_until, trash_queue]
            additionalProperties: false
      required: [trash]
      additionalProperties: false
    UndoRequest:
      type: object
      properties:
        vhost: {type: string, description: 'The virtual host, if not the agent''s.'}
        dry_run: {type: boolean, description: Count what would happen and change nothing.}
        plan: {type: string, description: 'The plan from a dry run of the same command: act only on the messages that it named.'}
        rotate: {type: boolean, description: Go past the hold budget by republishing kept messages to their queue.}
        force: {type: boolean, description: Read a queue although that is not free. The refusal names the cost.}
        protocol: {type: string, description: 'amqp-1.0 if any of the queue''s messages may be one, or amqp-0-9-1 if none is (default auto).'}
        progress: {type: boolean, description: Send 102 replies with the counts so far.}
        wait:
          type: ["null", boolean]
          description: False answers 202 with the job's id at once.
        reason: {type: string, description: 'Why you do this, for the job''s record and the audit log. It selects nothing.'}
        from_queue: {type: string, description: 'For a move: the queue to take its messages back from, if it reached several or its record is not at hand.'}
        to_queue: {type: string, description: 'With from_queue, for a move whose record is not at hand: the queue that it took them from.'}
      additionalProperties: false
