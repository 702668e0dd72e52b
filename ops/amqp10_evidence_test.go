package ops

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestASmallDeliveryLimitDoesNotStripAMessage(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		var limit amqp.Table
		if r.QueueType == testenv.Quorum {
			limit = amqp.Table{"x-delivery-limit": int32(3)}
		}
		for _, l := range []layout{among091(over10, 2), among091(withUUID, 2)} {
			queue := r.fillMixed(r.QueueWith(limit), 5, l)
			for range 5 {
				r.restart()
				r.summary(queue, protocol.Run{}).want(0, 5)
			}
			r.wantWhole(queue, numbers(5), l)
		}
	})
}

func TestAMessageThatBreaksAMQP091CostsItsNeighboursNothing(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		l := among091(withUUID, 50)
		queue, destination := r.mixed(120, l), r.Queue()
		for range 12 {
			r.restart()
			r.summary(queue, protocol.Run{}).want(0, 120)
		}
		r.moveTo(queue, destination, all).want(120, 0)
		r.wantNumbersOf(destination, numbers(120))
	})
}

func TestAWalkChangesItsProtocolBeyondTheSample(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		const before = 5100
		for _, k := range []kind{withSign, withUUID} {
			source, destination := r.filled(before, nil), r.Queue()
			r.PublishAMQP10(source, k.message(before), over10.message(before+1))
			r.copy(source, protocol.MoveRequest{Selection: where("int(properties.message_id) >= 5100"), ToQueue: destination}).want(0, before+2)
			got := r.TakeAMQP10(destination, 2, false)
			r.wantSameBareMessage(got[0], k.message(before))
			r.wantSameBareMessage(got[1], over10.message(before+1))
			r.WaitDepth(source, before+2)
		}
	})
}

func TestAConnectedAMQP10ClientMakesAWalkLookAtEveryMessage(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, destination := r.filled(5100, nil), r.Queue()
	hasClients := func() bool {
		has, err := r.messages.config.Management.HasAMQP10Clients(t.Context(), r.Vhost)
		return has && err == nil
	}
	r.list(source, 1)
	if hasClients() {
		t.Fatal("Warrener takes its own connections for those of a client")
	}
	if r.Major() < 4 {
		return
	}
	r.PublishAMQP10(source, over10.message(5100))
	_, end := r.AMQP10()
	defer end()
	testenv.Eventually(t, "the client is listed", hasClients)
	r.moveTo(source, destination, where(`properties.message_id == "5100"`)).want(1, 5100)
	r.wantSameBareMessage(r.TakeAMQP10(destination, 1, false)[0], over10.message(5100))
}

func TestMessagesThatOutgrowABatchAreDrawnAgain(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		const small, large = 20, 12
		source, destination := r.mixed(small, only(over10)), r.Queue()
		for number := small; number < small+large; number++ {
			m := over10.message(number)
			m.Data = [][]byte{make([]byte, 4<<20)}
			r.PublishAMQP10(source, m)
		}
		r.moveTo(source, destination, all).want(small+large, 0)
		for number, got := range r.TakeAMQP10(destination, small+large, false) {
			if *got.Properties.GroupSequence != uint32(number) || (len(got.Data[0]) == 4<<20) != (number >= small) {
				t.Fatalf("message %d is at %d with %d bytes", *got.Properties.GroupSequence, number, len(got.Data[0]))
			}
		}
	})
}

func TestAQueueThatAMQP10CannotReadKeepsItsAMQP10Messages(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, destination := r.Name("auto"), r.Queue()
	if _, err := r.Channel().QueueDeclare(source, true, true, false, false, nil); err != nil {
		t.Fatal(err)
	}
	l := among091(withSign, 1)
	if r.Major() < 4 {
		r.moveTo(r.fillMixed(source, 1, l), destination, all).want(1, 0)
		return
	}
	r.fillMixed(source, 3, l)
	request := protocol.MoveRequest{Selection: all, ToQueue: destination, Run: protocol.Run{Protocol: protocol.ProtocolAMQP10}}
	r.move(source, request).wantCode(protocol.CodeUnsupportedQueue)
	if moved := r.moveTo(source, destination, all).want(2, 1); moved.Skipped[protocol.SkippedPartial] != 1 {
		t.Errorf("skipped %v", moved.Skipped)
	}
	r.wantWhole(source, []int{1}, l)
}

func TestTheConfigurationNamesAQueuesProtocol(t *testing.T) {
	t.Parallel()
	entry := QueueProtocol{Queues: `\.dlq$`, Vhosts: "^prod$", Protocol: " AMQP-1.0 "}
	if err := entry.Check(); err != nil {
		t.Fatal(err)
	}
	m := NewMessages(Config{HoldMessages: 1, HoldBytes: 1, Protocols: func() []QueueProtocol { return []QueueProtocol{entry} }})
	for _, test := range []struct{ vhost, queue, given, want string }{
		{"prod", "orders.dlq", "", protocol.ProtocolAMQP10},
		{"test", "orders.dlq", "", protocol.ProtocolAuto},
		{"prod", "orders", "", protocol.ProtocolAuto},
		{"prod", "orders.dlq", protocol.ProtocolAMQP091, protocol.ProtocolAMQP091},
	} {
		if got := m.protocolOf(Call{Vhost: test.vhost, Target: test.queue}, all, protocol.Run{Protocol: test.given}); got != test.want {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}

func TestAnAMQP10ConnectionThatDiedWhileIdleIsReplaced(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	r := newRig(t, env, proxy.URL)
	l := only(over10)
	if r.Major() < 4 {
		l = only(over091)
	}
	source := r.mixed(2, l)
	before := r.list(source, 2)
	for _, conn := range proxy.Conns() {
		if conn.OpenedWith("warrener AMQP 1.0") {
			conn.CutAfter(testenv.ToServer, 0) // as a firewall does that has forgotten it
		}
	}

	after := r.list(source, 2)

	if (after[0].AMQP10 == nil) != (before[0].AMQP10 == nil) {
		t.Errorf("the message was %+v, and is now %+v", before[0], after[0])
	}
}
