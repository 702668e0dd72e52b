package agenttest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

// Metrics is what a scrape gets now.
func (a *Agent) Metrics(t testing.TB) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, a.HTTPURL+"/metrics", nil)
	request.Header.Set("Accept-Encoding", "identity") // Compressing costs more than all the rest of a scrape.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// AwaitMetric waits until a scrape has that line.
func (a *Agent) AwaitMetric(t testing.TB, line string) {
	t.Helper()
	testenv.Eventually(t, line, func() bool { return strings.Contains(a.Metrics(t), "\n"+line+"\n") })
}
