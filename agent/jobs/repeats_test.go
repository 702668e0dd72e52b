package jobs

import (
	"encoding/json"
	"testing"

	"github.com/warrener/warrener/protocol"
)

func TestParametersAreSpeltAsStoredDigestsHaveThem(t *testing.T) {
	t.Parallel()
	got, err := canonical(protocol.MoveRequest{
		Scope: protocol.Scope{Vhost: "left out"}, Run: protocol.Run{Progress: true}, Selection: protocol.Selection{Where: "size < 5"},
		ToQueue: "q", Pacing: protocol.Pacing{Rate: 1e-3},
		Edit: protocol.Edit{Body: new("\xff\u2028é"), SetHeaders: protocol.Headers{"z": json.Number("1.50"), "\xfe": []byte{1}}},
	})

	const want = `{"body":"\ufffd\u2028é","rate":0.001,"set_headers":{"z":1.50,"\ufffd":"AQ=="},"to_queue":"q","where":"size < 5"}`
	if err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
