package ops

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Config is what the message methods need.
type Config struct {
	Names protocol.Names
	// Vhost is the control vhost, where Names are the agent's own.
	Vhost        string
	Pool         *broker.Pool
	Management   *mgmt.Client
	Locks        Locker
	HoldMessages int
	HoldBytes    int64
	// TrashTTL is how long a delete or an edit can be undone. Zero is the default.
	TrashTTL time.Duration
	// Schemas gives the protobuf types of the moment. It may be nil.
	Schemas func() *body.Schemas
	// Teams gives the conventions of the configuration file as it is now. It may be nil.
	Teams func() []origin.Team
	// Protocols gives what the configuration file says of the queues' protocols. It may be nil.
	Protocols func() []QueueProtocol
	// Brokers gives a broker of the configuration file as it is now. The caller closes it.
	Brokers func(name string) (Broker, error)
}

// Messages carries out the messages.* methods. Those that read a queue are one
// scan.Task each, and differ only in what they do with a match.
type Messages struct {
	config  Config
	scanner *scan.Scanner
	gauges  *capacity.Memory
	// brokerName and reword are set if the methods serve a broker of the configuration file.
	brokerName string
	reword     func(string) string
}

// NewMessages returns the methods, which share one hold budget.
func NewMessages(config Config) *Messages {
	return &Messages{config: config, scanner: scan.New(config.HoldMessages, config.HoldBytes), gauges: capacity.NewMemory()}
}

// Held is what all operations have unacknowledged.
func (m *Messages) Held() (messages, bytes int64) { return m.scanner.Held() }

func (m *Messages) use(call Call, dryRun bool) destination.Use {
	return destination.Use{Rights: call.rightsOn(m.brokerName), Locks: m.config.Locks, Gauges: m.gauges, DryRun: dryRun}
}

// operation is one command at work on its source queue.
type operation struct {
	*destination.Link
	messages  *Messages
	source    *mgmt.Queue
	call      Call
	target    target
	use       destination.Use // at the target
	scanner   *scan.Scanner
	selection protocol.Selection
	bodies    *body.Decoder
	dryRun    bool
	task      scan.Task
	origins   *origins
}

// How many connections an operation is sure to use.
const (
	reading    = 1
	forwarding = 2
)

// read locks the command's queue, prepares a task for it, and has work finish and run that.
func (m *Messages) read(ctx context.Context, call Call, selection protocol.Selection, run protocol.Run, conns int,
	work func(context.Context, *operation) (protocol.Counts, error),
) (counts protocol.Counts, err error) {
	bodies := m.newDecoder()
	content, err := filter.Compile(selection, bodies)
	if err != nil {
		return protocol.Counts{}, err
	}
	picked, err := pick(selection)
	if call.Plan != nil {
		// The dry run has applied the selection. Applied again, it could pick other messages.
		selection, picked = protocol.Selection{}, scan.Selection{Wanted: call.Plan.Wanted()}
	}
	if err != nil {
		return protocol.Counts{}, err
	}
	place := m.place(call.Vhost)
	if err := place.CheckQueue(call.Target); err != nil {
		return protocol.Counts{}, err
	}
	turn, source, err := m.lockSource(ctx, call, conns)
	if err != nil {
		return protocol.Counts{}, err
	}
	ctx = turn.ctx
	defer func() {
		if disturbed := turn.end(); err == nil {
			counts, err = stoppedBy(counts, disturbed)
		}
	}()
	if source.Type != mgmt.Classic && source.Type != mgmt.Quorum && source.Type != mgmt.Stream {
		return protocol.Counts{}, protocol.Errorf(protocol.CodeUnsupportedQueue, "%q is a queue of the unknown type %q", source.Name, source.Type)
	}
	if selection.Filters() {
		picked.Where = func(taken *message.Message) (bool, error) { return content.Match(ctx, taken) }
	}
	if call.Plan != nil && source.Type != mgmt.Stream {
		picked.Where = notALaterTwin(picked.Wanted)
	}
	// A quorum queue has no stable head, so there first is looked for everywhere.
	picked.Head = selection.First != "" && source.Type != mgmt.Quorum

	op := &operation{
		Link: place.Open(ctx), messages: m, source: &source,
		call: call, use: m.use(call, run.DryRun), scanner: m.scanner, selection: selection, bodies: bodies, dryRun: run.DryRun,
	}
	defer op.Close()
	op.target = target{messages: m, link: op.Link}
	op.origins = m.newOrigins(ctx, call.Vhost)
	op.KeepAlive(source)
	op.task = scan.Task{Source: source, Selection: picked, Mark: call.ID, Force: run.Force, ReadOnly: turn.readOnly, Progress: call.Progress}
	op.task.Protocol = m.protocolOf(call, selection, run)
	if run.Rotate {
		op.task.Rotation = scan.RotateWhenSpent
	}
	if source.Trash != nil {
		if err := op.enterTrash(ctx); err != nil {
			return protocol.Counts{}, err
		}
	}
	counts, err = work(ctx, op)
	counts.DryRun, counts.Hint = run.DryRun, cmp.Or(counts.Hint, content.Hint())
	if op.task.To != nil {
		counts.ToVhost, counts.ToBroker = op.target.link.Vhost, op.target.messages.brokerName
	}
	counts.Stream = source.Type == mgmt.Stream
	if call.Plan != nil && counts.Complete {
		counts.Missing = len(call.Plan.IDs) - counts.Matched
	}
	if err == nil && counts.Matched == 0 && counts.Complete {
		err = NotFound(selection)
	}
	return counts, err
}

// slowLock is a wait for a lock after which the queue's settings may have changed.
const slowLock = 500 * time.Millisecond

// lockSource locks the command's queue and reads its settings. Round trips are most of
// what a short command costs, so it reads and dials while it waits for the lock.
func (m *Messages) lockSource(ctx context.Context, call Call, conns int) (turn, mgmt.Queue, error) {
	early, stopEarly := context.WithCancel(ctx)
	defer stopEarly()
	var settings mgmt.Queue
	var settingsErr error
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() { m.config.Pool.Warm(early, call.Vhost, conns) })
	meanwhile.Go(func() { settings, settingsErr = m.config.Management.Queue(early, call.Vhost, call.Target) })
	asked := time.Now()
	taken, err := m.takeTurn(ctx, call)
	if err != nil {
		return turn{}, mgmt.Queue{}, err
	}
	waited := time.Since(asked)
	meanwhile.Wait()
	if waited > slowLock {
		settings, settingsErr = m.config.Management.Queue(taken.ctx, call.Vhost, call.Target)
	}
	if settingsErr != nil {
		_ = taken.end()
	}
	return taken, settings, settingsErr
}

// newDecoder returns the decoder of one command's bodies.
func (m *Messages) newDecoder() *body.Decoder {
	if m.config.Schemas == nil {
		return body.NewDecoder(nil)
	}
	return body.NewDecoder(m.config.Schemas())
}

// pick is the part of a selection that does not go by what messages hold.
func pick(selection protocol.Selection) (scan.Selection, error) {
	picked := scan.Selection{Limit: selection.Limit}
	prefixes, err := selection.Prefixes()
	if prefixes != nil {
		picked.Wanted = plan.Want(prefixes)
	}
	return picked, err
}

// notALaterTwin keeps a new arrival from standing in for one of several identical messages in a plan, which no
// checksum tells apart. The dry run has released or rotated each message that it named, and both leave a mark.
func notALaterTwin(planned *plan.Wanted) func(*message.Message) (bool, error) {
	return func(m *message.Message) (bool, error) {
		return m.Redelivered || m.Job() != "" || !planned.HasTwins(m.Identity()), nil
	}
}

// walk runs a task on the source.
func (o *operation) walk(ctx context.Context, task scan.Task) (protocol.Counts, error) {
	if draft := o.call.Draft; draft != nil {
		act := task.Act
		task.Act = func(ctx context.Context, m *message.Message) (scan.Step, error) {
			if len(draft.IDs) == plan.MaxMessages {
				return scan.Step{}, scan.Stop(protocol.StoppedPlanSize)
			}
			return act(ctx, m)
		}
		task.Acted = func(m *message.Message) { draft.IDs = append(draft.IDs, plan.IDOf(m.Identity())) }
	}
	return o.scanner.Run(ctx, o.Link, o.origins.serve(task))
}

// willChange readies the task of a method that changes a queue.
func (o *operation) willChange(removes bool) error {
	if removes && o.source.Type == mgmt.Stream {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "%q is a stream, from which no message can be removed", o.source.Name).
			WithHint("a stream can be listed, summarised, exported, copied and requeued")
	}
	if o.dryRun {
		return nil
	}
	if o.task.ReadOnly != nil {
		return o.task.ReadOnly
	}
	o.task.Changes, o.task.Removes, o.task.Rotation = true, removes, scan.RotateWhenSpent
	if s := o.selection; s.Filters() && s.Limit == 0 && s.First == "" && s.Checksums == nil {
		o.task.Rotation = scan.RotateIfDeep
	}
	return nil
}
