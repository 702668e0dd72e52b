package protocol

// The method table. A new method is a row here and a handler bound in agent/service.
var (
	Ping = define[PingResult](Spec{
		Name: "ping", Verb: "ping", Target: TargetNone, Role: RoleViewer, Status: true,
		Summary: "Check that an agent answers.",
	}, "", Scope{})
	Describe = define[DescribeResult](Spec{
		Name: "describe", Verb: "describe", Target: TargetNone, Role: RoleViewer,
		Summary: "List every method with its JSON Schemas and an example.",
	}, "", Scope{})

	QueuesList = define[QueuesResult](Spec{
		Name: "queues.list", Verb: "queues", Target: TargetNone, Role: RoleViewer, Gathers: true,
		Summary: "List queues with their depth and dead-letter settings.",
	}, "", QueuesRequest{ListingRequest: ListingRequest{Name: "orders"}})
	ExchangesList = define[ExchangesResult](Spec{
		Name: "exchanges.list", Verb: "exchanges", Target: TargetNone, Role: RoleViewer, Gathers: true,
		Summary: "List exchanges.",
	}, "", ListingRequest{Name: "shop"})
	BindingsList = define[BindingsResult](Spec{
		Name: "bindings.list", Verb: "bindings", Target: TargetExchange, Role: RoleViewer, Gathers: true,
		Summary: "List what is bound to an exchange.",
	}, "shop", ListingRequest{})
	RoutesExplain = define[ExplainResult](Spec{
		Name: "routes.explain", Verb: "explain", Target: TargetExchange, Role: RoleViewer, Gathers: true,
		Summary: "Name the queues that a message would reach, without publishing it.",
	}, "shop", ExplainRequest{RoutingKey: "order.created"})

	MessagesList = define[ListResult](Spec{
		Name: "messages.list", Verb: "list", Target: TargetQueue, Role: RoleViewer, Gathers: true,
		Summary: "Show messages and leave them in the queue.",
	}, "orders.dlq", ListRequest{Selection: Selection{Limit: 5}})
	MessagesSummary = define[SummaryResult](Spec{
		Name: "messages.summary", Verb: "summary", Target: TargetQueue, Role: RoleViewer,
		Summary: "Count a queue's messages by kind, largest group first.",
	}, "orders.dlq", SummaryRequest{GroupBy: []string{"origin.queue"}})
	MessagesRequeue = define[Counts](Spec{
		Name: "messages.requeue", Verb: "requeue", Target: TargetQueue, Role: RoleOperator, Changes: true, FindsDestinations: true,
		Summary: "Send messages back to where they failed.", Done: "Requeued", Removes: true,
	}, "orders.dlq", RequeueRequest{Selection: Selection{Where: `origin.reason == "rejected"`}})
	MessagesMove = define[Counts](Spec{
		Name: "messages.move", Verb: "move", Target: TargetQueue, Role: RoleOperator, Changes: true,
		Summary: "Move messages to a queue or an exchange.", Done: "Moved", Removes: true,
	}, "orders.dlq", MoveRequest{Selection: Selection{All: true}, ToQueue: "orders.parked"})
	MessagesCopy = define[Counts](Spec{
		Name: "messages.copy", Verb: "copy", Target: TargetQueue, Role: RoleOperator, Changes: true,
		Summary: "Copy messages to a queue or an exchange, and keep the originals.", Done: "Copied",
	}, "orders.dlq", MoveRequest{Selection: Selection{Limit: 5}, ToQueue: "orders.debug"})
	MessagesDelete = define[Counts](Spec{
		Name: "messages.delete", Verb: "delete", Target: TargetQueue, Role: RoleOperator, Changes: true,
		Summary: "Delete messages. They can be brought back from the trash for a day.", Done: "Deleted", Removes: true,
	}, "orders.dlq", DeleteRequest{Selection: Selection{Limit: 1}, Run: Run{DryRun: true}})
	MessagesExport = define[Counts](Spec{
		Name: "messages.export", Verb: "export", Target: TargetQueue, Role: RoleViewer, Pages: true,
		Summary: "Stream whole messages in pages, and leave them in the queue.", Done: "Exported",
	}, "orders.dlq", ScanRequest{})
	MessagesPublish = define[Counts](Spec{
		Name: "messages.publish", Verb: "publish", Target: TargetExchange, Role: RoleOperator, Changes: true,
		Summary: "Publish messages, confirmed and mandatory.", Done: "Published",
	}, "shop", PublishRequest{Messages: []Message{{RoutingKey: "order.created", Body: []byte(`{"id":7}`)}}})

	JobsList = define[JobsResult](Spec{
		Name: "jobs.list", Verb: "jobs list", Target: TargetNone, Role: RoleViewer, Status: true, Gathers: true,
		Summary: "List jobs, newest first.",
	}, "", JobsRequest{State: JobRunning})
	JobsGet = define[Job](Spec{
		Name: "jobs.get", Verb: "jobs get", Target: TargetJob, Role: RoleViewer, Status: true,
		Summary: "Show one job.",
	}, exampleJob, Scope{})
	JobsCancel = define[Job](Spec{
		Name: "jobs.cancel", Verb: "jobs cancel", Target: TargetJob, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Stop a running job. What it has done stays done.",
	}, exampleJob, Scope{})
	JobsUndo = define[Counts](Spec{
		Name: "jobs.undo", Verb: "undo", Target: TargetJob, Role: RoleOperator, Changes: true,
		Summary: "Put back what a job deleted, the originals of what it edited, or what is left of what it moved.", Done: "Restored",
	}, exampleJob, UndoRequest{})

	TrashList = define[TrashResult](Spec{
		Name: "trash.list", Verb: "trash list", Target: TargetNone, Role: RoleViewer, Gathers: true,
		Summary: "List the deletes and edits that can still be undone, newest first.",
	}, "", TrashRequest{})
	TrashShow = define[ListResult](Spec{
		Name: "trash.show", Verb: "trash show", Target: TargetJob, Role: RoleViewer, Gathers: true,
		Summary: "Show the messages that a job put in the trash.",
	}, exampleJob, ListRequest{Selection: Selection{Limit: 5}})
	TrashEmpty = define[Counts](Spec{
		Name: "trash.empty", Verb: "trash empty", Target: TargetJob, Role: RoleOperator, Changes: true,
		Summary: "Delete for good the messages that a job put in the trash.", Done: "Deleted", Removes: true,
	}, exampleJob, EmptyRequest{})

	RulesList = define[RulesResult](Spec{
		Name: "rules.list", Verb: "rules list", Target: TargetNone, Role: RoleViewer, Status: true,
		Summary: "Show the rules, their last and next run, and why one is failing.",
	}, "", Scope{})
	RulesRun = define[RuleRun](Spec{
		Name: "rules.run", Verb: "rules run", Target: TargetRule, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Run a rule now, on the messages that are due.",
	}, "timeouts", RuleRunRequest{DryRun: true})
	RulesPause = define[Rule](Spec{
		Name: "rules.pause", Verb: "rules pause", Target: TargetRule, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Pause a rule on every replica, until it is resumed.",
	}, "timeouts", RulePauseRequest{})
	RulesResume = define[Rule](Spec{
		Name: "rules.resume", Verb: "rules resume", Target: TargetRule, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Resume a paused rule.",
	}, "timeouts", Scope{})

	ShipStatus = define[ShipResult](Spec{
		Name: "ship.status", Verb: "ship status", Target: TargetNone, Role: RoleViewer, Status: true,
		Summary: "Show the Redis transports.",
	}, "", Scope{})
	ShipPause = define[Transport](Spec{
		Name: "ship.pause", Verb: "ship pause", Target: TargetTransport, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Pause a Redis transport. Its items wait in Redis.",
	}, "logs", Scope{})
	ShipResume = define[Transport](Spec{
		Name: "ship.resume", Verb: "ship resume", Target: TargetTransport, Role: RoleOperator, Changes: true, Status: true,
		Summary: "Resume a paused Redis transport.",
	}, "logs", Scope{})

	APIGet = define[Raw](Spec{
		Name: "GET", Verb: "api", Target: TargetPath, Role: RoleViewer, Gathers: true,
		Summary: "Read from the management API.",
	}, "/overview", Raw(nil))
	APIPut = define[Raw](Spec{
		Name: "PUT", Verb: "api", Target: TargetPath, Role: RoleAdmin, Changes: true,
		Summary: "Create or update through the management API.",
	}, "/queues/%2F/orders.parked", Raw(`{"durable":true}`))
	APIPost = define[Raw](Spec{
		Name: "POST", Verb: "api", Target: TargetPath, Role: RoleAdmin, Changes: true,
		Summary: "Post to the management API.",
	}, "/bindings/%2F/e/shop/q/orders.parked", Raw(`{"routing_key":"order.parked"}`))
	APIDelete = define[Raw](Spec{
		Name: "DELETE", Verb: "api", Target: TargetPath, Role: RoleAdmin, Changes: true,
		Summary: "Delete through the management API.", Warning: "What is deleted goes with all that it holds.",
	}, "/queues/%2F/orders.parked", Raw(nil))
)

const exampleJob = "k3v7q2xw5m4ndr6t"

// Raw is a body of the management API. It passes through without being decoded.
type Raw []byte
