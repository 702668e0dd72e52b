package bulk

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/warrener/warrener/protocol"
)

func TestOnlyALargeResultTakesAPlaceAndOnlyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		places := NewPlaces(1)
		first, second := places.Ticket(), places.Ticket()
		need := func(ticket *Ticket, bytes int, want error) {
			t.Helper()
			if err := Need(ticket.Attach(t.Context()), bytes); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}

		need(first, Small+1, nil)
		need(first, 2*Small, nil)
		need(second, Small, nil)
		need(second, Small+1, protocol.CodeOverloaded)

		first.Release()
		first.Release()
		need(first, Small+1, nil) // as a load that outlives its command would
		need(second, Small+1, nil)
		need(places.Ticket(), Small+1, protocol.CodeOverloaded)
	})
}
