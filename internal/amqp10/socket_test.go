package amqp10

import (
	"bufio"
	"bytes"
	"testing"
)

func TestTheSocketFollowsTheBrokersIncomingWindow(t *testing.T) {
	// Each is the start of a flow: the next incoming id, and then the window.
	shut := []byte{0, 0, 0, 17, 2, 0, 0, 0, 0, 0x53, codeFlow, 0xc0, 4, 2, 0x52, 7, 0x43}
	open := []byte{0, 0, 0, 21, 2, 0, 0, 0, 0, 0x53, codeFlow, 0xc0, 8, 2, 0x52, 7, 0x70, 0, 0, 1, 0x90}
	heartbeat := []byte{0, 0, 0, 8, 2, 0, 0, 0}
	s := &socket{from: bufio.NewReader(bytes.NewReader(bytes.Join([][]byte{shut, heartbeat, open}, nil)))}

	for frame, want := range []bool{true, true, false} {
		if err := s.readFrame(); err != nil || s.windowShut.Load() != want {
			t.Fatalf("after frame %d the window is shut: %v, %v", frame, s.windowShut.Load(), err)
		}
	}
}
