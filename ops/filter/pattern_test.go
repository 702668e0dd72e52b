package filter

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestErrorsThatDifferOnlyInIDsOrNumbersHaveOnePattern(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		n := random.Uint64
		at := time.Unix(random.Int64N(1<<32), random.Int64N(2)*5e8).In(time.FixedZone("", 3600*(random.IntN(3)-1)))
		for _, id := range []string{
			fmt.Sprint(random.IntN(2000) - 1000), fmt.Sprint(random.NormFloat64()), time.Duration(random.Int64N(1e12)).String(),
			fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", n()>>32, n()>>48, n()>>48, n()>>48, n()>>16),
			fmt.Sprintf("%08X", n()>>32), fmt.Sprintf("%#x", n()), fmt.Sprintf("%016x%016x", n(), n()),
			fmt.Sprintf("10.0.%d.%d:%d", n()>>56, n()>>56, n()>>48),
			at.Format(time.RFC3339Nano), at.Format(time.DateTime), at.Format(time.ANSIC), at.Format("1/2/2006 3:04:05 PM"),
		} {
			if got := pattern("no order " + id + " (giving up)"); got != "no order # (giving up)" {
				t.Fatalf("with %s: %q", id, got)
			}
		}
		if got := pattern(at.Format(http.TimeFormat)); got != "# GMT" {
			t.Fatalf("with %v: %q", at, got)
		}
	}
}

func TestAPatternKeepsTheWordsThatTellErrorsApart(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"System.NullReferenceException: bad face, dead feed": "System.NullReferenceException: bad face, dead feed",
		"May not be null in findByOrderId":                   "May not be null in findByOrderId",
		"OAuth2Exception reading Int32":                      "OAuth#Exception reading Int#",
		"ORD-1042 of user77 (cus_Nf3kQpLmzXa)":               "ORD-# of user# (cus_#)",
		"job 01ARZ3NDEKTSV4RRFFQ69G5FAV: ids [1, 2, 3].":     "job #: ids [#].",
		"注文42が見つかりません\xff":                                   "注文#が見つかりません\xff",
	} {
		if got := pattern(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestAPatternKeepsErrorCodesButNoIDThatLooksLikeOne(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"GET /orders -> 503", "HTTP 404", "HTTP/1.1 503 Service Unavailable", "Request failed with status code 429", "status=502", `{"statusCode":500}`, "HTTPError: 404",
		"404 Client Error: Not Found for url", "Response status code does not indicate success: 503 (Service Unavailable).",
		"[404] during [GET]", "NotFound: 404 NOT_FOUND", "upstream returned 502 for /pay", "payment API responded with 503", "503 from upstream",
		"gateway: 504 Gateway Timeout", "[Errno 111] refused", "SQLSTATE[23505]", "SQLSTATE 40P01", "ORA-00001: violated", "exit code 137", "error_code: 1062",
	} {
		if got, want := pattern(text+" (order 17)"), strings.Replace(text, "1.1", "#", 1)+" (order #)"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, text := range []string{
		"order 404 not found", "got 500 rows", "timed out after 500 ms", "zip code 10115 is unknown", "no customer 503", "error 404.5",
		"status 2025-03-01", "error at line 404", "status of 404 is unknown", "404 is not an order",
	} {
		if got := pattern(text); strings.ContainsAny(got, "0123456789") {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
