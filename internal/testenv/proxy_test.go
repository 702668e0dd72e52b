package testenv_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

// talk sends inline commands to Redis and returns all that comes back before the connection ends.
func talk(t *testing.T, proxy *testenv.Proxy, commands string) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", proxy.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, commands+"\r\nQUIT\r\n")
	reply, _ := io.ReadAll(conn)
	return strings.TrimSuffix(string(reply), "+OK\r\n")
}

func wantReply(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProxyCutsAtTheExactByte(t *testing.T) {
	t.Parallel()
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	proxy.OnAccept(func(conn *testenv.ProxyConn) { conn.CutAfter(testenv.ToClient, 3) })
	wantReply(t, talk(t, proxy, "PING"), "+PO")
}

func TestProxyLosesNothingInAStall(t *testing.T) {
	t.Parallel()
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	proxy.OnAccept(func(conn *testenv.ProxyConn) { conn.StallAfter(testenv.ToServer, 2) })
	reply := make(chan string, 1)
	go func() { reply <- talk(t, proxy, "PING") }()

	testenv.Eventually(t, "the stall", func() bool {
		conns := proxy.Conns()
		return len(conns) == 1 && conns[0].IsStalled() && conns[0].Forwarded(testenv.ToServer) == 2
	})
	proxy.ResumeAll()

	wantReply(t, <-reply, "+PONG\r\n")
}

func TestProxyRefusesUntilToldOtherwise(t *testing.T) {
	t.Parallel()
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	proxy.Refuse(true)
	wantReply(t, talk(t, proxy, "PING"), "")
	proxy.Refuse(false)
	wantReply(t, talk(t, proxy, "PING"), "+PONG\r\n")
}

func TestAWriteWhoseReplyWasDroppedSurvivesAKilledRedis(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	proxy := testenv.NewProxy(t, redis.URL)
	proxy.DropReplyTo("INCR")
	wantReply(t, talk(t, proxy, "INCR n"), "")

	redis.Kill()
	redis.Restart()

	wantReply(t, talk(t, proxy, "INCR n"), ":2\r\n")
}
