package archive

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAStringIsReadWhereverItsEscapesFall(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	alphabets := [][]string{{`"`, "a", "é"}, {`"`, `\`, "a"}, {`"`, `\`, "\n", "<", "plain text", "😀"}}
	for round := range 20_000 {
		var want strings.Builder
		for alphabet, length := alphabets[round%len(alphabets)], random.IntN(40); length > 0; length-- {
			want.WriteString(alphabet[random.IntN(len(alphabet))])
		}
		quoted, _ := json.Marshal(want.String())
		after := `,"next":"\"one\""}`[:random.IntN(18)]
		c := cursor{rest: append(quoted, after...)}
		if got := c.text(c.quoted(), ""); c.failed || got != want.String() || string(c.rest) != after {
			t.Fatalf("%s gave %q and left %q", quoted, got, c.rest)
		}
		cut := cursor{rest: quoted[:len(quoted)-1]}
		if cut.quoted(); !cut.failed {
			t.Fatalf("%s was read without its last quote", quoted)
		}
	}
}
