package ops

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// job is a call with the id and the method that the service would give it.
func (r *rig) job(method *protocol.Spec, queue string) Call {
	call := r.call(queue)
	call.ID, call.Method, call.Caller = strings.ToLower(call.ID[:16]), method.Name, "ann"
	return call
}

func (r *rig) trash(queue string, request protocol.DeleteRequest) (job string, _ outcome) {
	r.t.Helper()
	call := r.job(protocol.MessagesDelete.Spec, queue)
	return call.ID, r.outcome(r.messages.Delete(r.t.Context(), call, request))
}

// about is a call about an earlier job, in a process that knows no more of that than its record, which may be nil.
func (r *rig) about(job string, record *protocol.Job) Call {
	r.t.Helper()
	r.restart()
	call := r.call(job)
	var err error
	if call.Earlier, err = r.messages.FindEarlier(r.t.Context(), job, r.Vhost, record); err != nil {
		r.t.Fatal(err)
	}
	return call
}

func (r *rig) undo(job string, record *protocol.Job) outcome {
	r.t.Helper()
	call := r.about(job, record)
	return r.outcome(r.messages.Undo(r.t.Context(), call, protocol.UndoRequest{}))
}

func (r *rig) trashQueues() (names []string) {
	r.t.Helper()
	queues, err := r.messages.config.Management.TrashQueues(r.t.Context(), r.Vhost)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, queue := range queues {
		names = append(names, queue.Name)
	}
	return names
}

// seen is what must survive an undo.
type seen struct {
	Checksum, Exchange, Key, Expiration string
	Origin                              *protocol.Origin
	ShowsDeaths                         bool
}

func (r *rig) see(queue string) (all []seen) {
	r.t.Helper()
	for _, m := range r.list(queue, 1000) {
		all = append(all, seen{m.Checksum, m.Exchange, m.RoutingKey, m.Properties.Expiration, m.Origin, m.Headers["x-death"] != nil})
	}
	return all
}

func (r *rig) wantSeen(queue string, want []seen) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.see(queue)); diff != "" {
		r.t.Fatalf("%s (-want +got):\n%s", queue, diff)
	}
}

// oddMessages is a dead-letter queue with two dead letters, and then a message for each part that a copy cannot simply keep.
func (r *rig) oddMessages() testenv.DeadLetterRoute {
	route := r.DeadLetters(testenv.Messages(`{"n":0}`, `{"n":1}`)...)
	r.Publish(route.DLX, route.Key,
		amqp.Publishing{Body: []byte(`{"n":2}`), DeliveryMode: amqp.Persistent, Expiration: "600000"},
		amqp.Publishing{Body: []byte(`{"n":3}`), DeliveryMode: amqp.Persistent, Headers: amqp.Table{"CC": []any{"elsewhere"}, "n": int16(3)}})
	other := r.NewUser("", ".*", ".*", ".*")
	conn, err := amqp.Dial(other.AMQPURL)
	if err != nil {
		r.t.Fatal(err)
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Publish("", route.DLQ, false, false, amqp.Publishing{Body: []byte(`{"n":4}`), DeliveryMode: amqp.Persistent, UserId: other.Name})
	}
	if err != nil {
		r.t.Fatal(err)
	}
	r.WaitDepth(route.DLQ, 5)
	return route
}

func TestAnUndoneDeleteIsWholeAndInOrderAndComesBackOnce(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route := r.oddMessages()
		r.Publish("", route.DLQ, amqp.Publishing{Body: []byte("transient")})
		before := r.see(route.DLQ)

		_, dry := r.trash(route.DLQ, protocol.DeleteRequest{Selection: all, Run: protocol.Run{DryRun: true}})
		_, none := r.trash(route.DLQ, protocol.DeleteRequest{Selection: where("size > 1000")})
		if dry.want(0, 6).UndoUntil == nil || none.want(0, 6).UndoUntil != nil || r.trashQueues() != nil {
			t.Fatalf("a dry run gave %+v, a delete of nothing %+v, and they left %q", dry.Counts, none.Counts, r.trashQueues())
		}

		job, deleted := r.trash(route.DLQ, protocol.DeleteRequest{Selection: all})
		if left := time.Until(deleted.want(6, 0).UndoUntil.Time); left < 23*time.Hour || left > 24*time.Hour || deleted.Published != 0 {
			t.Errorf("the delete gave %+v", deleted.Counts)
		}
		if kept, err := r.messages.config.Management.Queue(t.Context(), r.Vhost, deleted.Trash); err != nil || kept.Type != r.QueueType {
			t.Errorf("the trash is %+v, %v", kept, err)
		}
		r.wantSeen(deleted.Trash, before)
		r.list(deleted.Trash, 2) // A quorum queue puts what a shorter look gives back behind the rest.
		r.moveTo(route.Work, deleted.Trash, all).wantCode(protocol.CodeForbidden)
		if refused := r.delete(deleted.Trash, all).wantCode(protocol.CodeUnsupportedQueue); !protocol.AsError(refused.err).OffersPermanent {
			t.Errorf("a delete from the trash gave %v", refused.err)
		}

		r.undo(job, nil).want(6, 0)
		r.undo(job, nil).want(0, 0)
		r.wantSeen(route.DLQ, before)
	})
}

func TestTheTrashKeepsAnAMQP10MessageThatNoSampleWouldFind(t *testing.T) {
	r := oneType(t, testenv.Classic)
	n, layout := 5002, among091(over10, 5001)
	if r.Major() < 4 {
		n, layout = 3, only(over091)
	}
	queue := r.mixed(n, layout)
	job, deleted := r.trash(queue, protocol.DeleteRequest{Selection: all, Run: protocol.Run{Protocol: protocol.ProtocolAMQP10}})
	deleted.want(n, 0)
	r.undo(job, nil).want(n, 0)
	_, head := r.trash(queue, protocol.DeleteRequest{Selection: protocol.Selection{Limit: n - 2}, Permanent: true})
	head.want(n-2, 0)
	r.wantWhole(queue, []int{n - 2, n - 1}, layout)
}

func TestTheTrashOutlastsAMessagesExpirationAndThenGoesWithoutDeadLettering(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		const ttl, expiration = 3 * time.Second, time.Second
		r.messages.config.TrashTTL = ttl
		queue, dead := r.Queue("plain"), r.Queue()
		r.Policy("catch-all", "^warrener", map[string]any{"dead-letter-exchange": "", "dead-letter-routing-key": dead})
		var job string
		var deleted outcome
		testenv.Eventually(t, "a delete to be quicker than the expiration", func() bool {
			r.Publish("", queue, amqp.Publishing{Body: []byte("brief"), Expiration: "1000"})
			job, deleted = r.trash(queue, protocol.DeleteRequest{Selection: protocol.Selection{Search: "brief"}})
			return deleted.ok().Removed == 1
		})
		testenv.Eventually(t, "the trash to be gone, although it is listed all the time", func() bool {
			listed, err := r.messages.ListTrash(t.Context(), r.call(""), protocol.TrashRequest{Scope: protocol.Scope{Vhost: r.Vhost}})
			if early := time.Until(deleted.UndoUntil.Time); err != nil || len(listed.Trash) == 0 && early > 0 {
				t.Fatalf("the trash is empty %v early, after an expiration of %v: %v", early, expiration, err)
			}
			return r.trashQueues() == nil
		})
		r.undo(job, &protocol.Job{Job: job, Vhost: r.Vhost, Target: queue, Result: &deleted.Counts}).wantCode(protocol.CodeCannotUndo)
		r.WantBodies(queue, "plain")
		r.WantBodies(dead)
	})
}

func TestADeleteThatTheTrashCouldNotKeepIsRefusedAndNamesPermanent(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.filled(3, nil)
		refused := func(code protocol.Code, dryRun bool) outcome {
			t.Helper()
			_, got := r.trash(queue, protocol.DeleteRequest{Selection: all, Run: protocol.Run{DryRun: dryRun}})
			if cause := protocol.AsError(got.wantCode(code).err); !cause.OffersPermanent || !strings.Contains(cause.Hint, "`permanent`") {
				t.Errorf("the refusal is %+v", cause)
			}
			return got
		}
		for _, key := range []string{"message-ttl", "expires"} {
			r.Policy("catch-all", "^warrener\\.trash", map[string]any{key: 3_600_000})
			refused(protocol.CodeUnsupportedQueue, true)
			refused(protocol.CodeUnsupportedQueue, false)
		}
		r.API(http.MethodPut, "vhost-limits/"+r.Vhost+"/max-queues", map[string]int{"value": 1})
		refused(protocol.CodeUnsupportedQueue, false)
		if r.QueueType == testenv.Quorum { // There is room for the trash, but none for the scratch queue that follows it.
			r.API(http.MethodPut, "vhost-limits/"+r.Vhost+"/max-queues", map[string]int{"value": 2})
			refused(protocol.CodeUnsupportedQueue, false)
		}
		r.API(http.MethodDelete, "vhost-limits/"+r.Vhost+"/max-queues", nil)
		if left := r.trashQueues(); left != nil {
			t.Errorf("the refusals left %q", left)
		}

		r.Policy("catch-all", "^warrener\\.trash", map[string]any{"max-length": 2, "overflow": "drop-head"})
		refused(protocol.CodeDestinationFull, true)
		r.wantNumbers(refused(protocol.CodeDestinationFull, false).Trash, []int{0, 1})
		if _, rest := r.trash(queue, protocol.DeleteRequest{Selection: all, Permanent: true}); !rest.want(1, 0).Permanent || rest.UndoUntil != nil {
			t.Errorf("a permanent delete gave %+v", rest.Counts)
		}
	})
}

func TestAnUndoStopsAtAFullOrMissingQueueAndGoesOnLater(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.filled(5, nil)
		job, deleted := r.trash(queue, protocol.DeleteRequest{Selection: all})
		deleted.want(5, 0)
		r.API(http.MethodDelete, "queues/"+r.Vhost+"/"+queue, nil)
		r.undo(job, nil).wantCode(protocol.CodeQueueNotFound)
		r.Declare(queue, amqp.Table{amqp.QueueMaxLenArg: 3})
		if hint := protocol.AsError(r.undo(job, nil).wantCode(protocol.CodeDestinationFull).err).Hint; !strings.HasSuffix(hint, "repeat the undo") {
			t.Errorf("the hint is %q", hint)
		}
		r.wantNumbers(queue, []int{0, 1, 2})
		late := r.about(job, nil)
		late.Earlier.Trash.UndoUntil.Time = time.Now()
		if rest := r.outcome(r.messages.Undo(t.Context(), late, protocol.UndoRequest{})).want(2, 0); !strings.Contains(rest.Hint, "may have expired") {
			t.Errorf("an undo after the deadline has the hint %q", rest.Hint)
		}
		r.wantNumbers(queue, []int{3, 4})
	})
}

func TestUndoingAnEditRestoresTheOriginalsOfWhatWasSent(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route := r.DeadLetters(testenv.Messages(`{"n":0}`, "no JSON", `{"n":2}`)...)
		before := r.see(route.DLQ)
		call, request := r.job(protocol.MessagesRequeue.Spec, route.DLQ), protocol.RequeueRequest{Selection: all, Edit: protocol.Edit{Patch: `{"n":9}`}}
		if edited := r.outcome(r.messages.Requeue(t.Context(), call, request)).want(2, 1); edited.UndoUntil == nil || edited.Published != 2 {
			t.Errorf("the edit gave %+v", edited.Counts)
		}
		r.undo(call.ID, nil).want(2, 0)
		r.wantSeen(route.DLQ, []seen{before[1], before[0], before[2]})
		r.WantBodies(route.Work, `{"n":9}`, `{"n":9}`)

		request.Permanent = true
		if edited := r.requeue(route.DLQ, request).want(2, 1); !edited.Permanent || len(r.trashQueues()) != 1 {
			t.Errorf("a permanent edit gave %+v, and the trash is %q", edited.Counts, r.trashQueues())
		}
	})
}

func TestUndoingMovesTakesBackOnlyTheirOwnCopiesAsTheyWere(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route, parked := r.oddMessages(), r.Queue()
		r.Publish("", route.DLQ, amqp.Publishing{Body: []byte("transient"), DeliveryMode: amqp.Transient})
		move := func(from, to string, selection protocol.Selection) *protocol.Job {
			call := r.job(protocol.MessagesMove.Spec, from)
			moved := r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{Selection: selection, ToQueue: to})).ok()
			return &protocol.Job{Job: call.ID, Method: call.Method, Vhost: r.Vhost, Target: from, ToQueue: to, Result: &moved.Counts}
		}
		before := r.see(route.DLQ)
		move(route.DLQ, parked, protocol.Selection{Limit: 1})
		second := move(route.DLQ, parked, all)

		// A rotation replaces x-warrener-job. It comes before any look, since one that holds more changes a quorum queue's order.
		r.holding(1, 1<<20)
		if rotated := r.summary(parked, protocol.Run{Rotate: true}).ok(); rotated.Rotated == 0 {
			t.Fatal("nothing was rotated")
		}
		r.holding(1000, 1<<20)
		inParking := r.see(parked)
		third := move(parked, route.Work, all)
		r.undo(third.Job, third).want(6, 0)
		r.wantSeen(parked, inParking)

		r.undo(second.Job, second).want(5, 1)
		r.undo(second.Job, second).want(0, 1)
		r.wantSeen(route.DLQ, before[1:])
	})
}

func TestALoginWithOneQueueAndWarrenersNamesDeletesAndUndoes(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue := r.filled(2, nil)
	own := `^(warrener\..*|` + queue + ")$"
	_, refused := newRig(t, r.Env, r.NewUser("management", "^$", own, own).AMQPURL).trash(queue, protocol.DeleteRequest{Selection: all})
	if !protocol.AsError(refused.wantCode(protocol.CodeForbidden).err).OffersPermanent {
		t.Errorf("a login that may declare nothing got %v", refused.err)
	}
	user := newRig(t, r.Env, r.NewUser("management", `^warrener\.`, own, own).AMQPURL)
	job, deleted := user.trash(queue, protocol.DeleteRequest{Selection: all})
	deleted.want(2, 0)
	user.undo(job, nil).want(2, 0)
	r.wantNumbers(queue, []int{0, 1})
}

func TestOnlyAReaderOfTheSourceGetsAtItsTrash(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, elsewhere := r.Name(strings.Repeat("long", 58)), r.Queue()
		r.Declare(source, nil)
		r.Fill(source, 2, 0)
		_, deleted := r.trash(source, protocol.DeleteRequest{Selection: all})
		for _, write := range []string{".*", "^$"} {
			for read, mayRead := range map[string]bool{`^warrener\.`: false, `^(warrener\.|long)`: true} {
				user := newRig(t, r.Env, r.NewUser("management", write, write, read).AMQPURL)
				listed, got := user.tryList(deleted.Trash, all)
				if errors.Is(got.err, protocol.CodeForbidden) == mayRead || len(listed) > 0 != mayRead {
					t.Errorf("with write on %s and read on %s, a list gave %d messages and %v", write, read, len(listed), got.err)
				}
				if !mayRead {
					user.moveTo(deleted.Trash, elsewhere, all).wantCode(protocol.CodeForbidden)
				}
			}
		}
		if !slices.Equal(r.drainNumbers(deleted.Trash, 2), []int{0, 1}) || r.Depth(source) != 0 {
			t.Error("the looks changed something")
		}
	})
}
