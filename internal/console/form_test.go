package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrener/warrener/protocol"
)

func TestTheLargestChangeFitsIntoOneCommand(t *testing.T) {
	t.Parallel()
	largest := change{
		Method: protocol.MessagesMove.Spec, Checksums: slices.Repeat([]string{strings.Repeat("a", changeDigits)}, mostInAChange),
		Form: form{"to": toQueue, "to_queue": "parked", "patch": `{"note":"` + strings.Repeat("x", 100<<10) + `"}`},
	}

	p, err := largest.parameters()
	if err == nil {
		_, err = p.request(largest.Method) // the decoder applies a command's limits
	}

	if err != nil {
		t.Fatal(err)
	}
}
