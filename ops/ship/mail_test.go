package ship

import (
	"encoding/base64"
	"mime"
	"net"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

// mailbox is an SMTP server that wants the login "agent" with the password "p@ss".
type mailbox struct {
	url   string
	mutex sync.Mutex
	mails []*mail.Message
}

func newMailbox(t *testing.T) *mailbox {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	box := &mailbox{url: "smtp://agent:p%40ss@" + listener.Addr().String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go box.serve(textproto.NewConn(conn))
		}
	}()
	return box
}

func (b *mailbox) serve(conn *textproto.Conn) {
	defer conn.Close()
	admitted := false
	for reply := "220 ready"; conn.PrintfLine("%s", reply) == nil; {
		line, err := conn.ReadLine()
		reply = "250 ok"
		switch {
		case err != nil:
			return
		case strings.HasPrefix(line, "EHLO"):
			reply = "250-hello\r\n250 AUTH PLAIN"
		case line == "AUTH PLAIN "+base64.StdEncoding.EncodeToString([]byte("\x00agent\x00p@ss")):
			admitted, reply = true, "235 welcome"
		case !admitted:
			reply = "530 log in first"
		case line == "QUIT":
			reply = "221 bye"
		case line == "DATA":
			_ = conn.PrintfLine("354 go on")
			data, _ := conn.ReadDotBytes()
			if message, err := mail.ReadMessage(strings.NewReader(string(data))); err == nil {
				b.mutex.Lock()
				b.mails = append(b.mails, message)
				b.mutex.Unlock()
			}
		}
	}
}

// wait returns the mails once there are n.
func (b *mailbox) wait(t *testing.T, n int) (mails []*mail.Message) {
	t.Helper()
	testenv.Eventually(t, "a mail arrives", func() bool {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		mails = slices.Clone(b.mails)
		return len(mails) >= n
	})
	return mails
}

func (r *rig) mailTo(url string) {
	r.settings.SMTPUrl, r.settings.MailAfter = url, 200*time.Millisecond
	r.settings.MailFrom, r.settings.MailTo = "Warrener <agent@example.org>", "a@example.org, b@example.org,"
}

func subject(t *testing.T, message *mail.Message) string {
	decoded, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	must(t, err)
	return decoded
}

// waitMailConsidered waits until the replica has seen a failure that is old enough for a mail, and has acted on it.
func (p *replica) waitMailConsidered() {
	p.t.Helper()
	var seen *state
	testenv.Eventually(p.t, "the replica knows that a mail is due", func() bool {
		seen = p.transports[0].seen.Load()
		return seen.Problem != "" && seen.failingFor() >= p.mailer.after
	})
	testenv.Eventually(p.t, "it has acted on that", func() bool { return p.transports[0].seen.Load() != seen })
}

func TestReplicasSendOneMailOnFailureAndOneOnRecovery(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{"RabbitMQ", "Redis"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			r, box := newRig(t, testenv.New(t)), newMailbox(t)
			r.mailTo(box.url)
			url := map[string]*string{"RabbitMQ": &r.amqpURL, "Redis": &r.settings.RedisURL}[failing]
			proxy := testenv.NewProxy(t, *url)
			*url = proxy.URL
			replicas := []*replica{r.start(), r.start(), r.start()}

			var want []string
			for outage := range 2 { // a surplus mail from the first would show up in the second
				r.push("item")
				replicas[0].waitShipped(outage + 1)
				proxy.Refuse(true)
				proxy.CutAll()
				box.wait(t, 2*outage+1)
				for _, p := range replicas {
					p.waitMailConsidered()
				}
				proxy.Refuse(false)
				box.wait(t, 2*outage+2)
				// A busy broker may take longer to free the lock than this test's outages take to be due.
				testenv.Eventually(t, "the sender's lock is gone", func() bool { return len(r.QueuesContaining(".lock.")) == 0 })
				want = append(want, "warrener: transport "+r.queue+" is failing", "warrener: transport "+r.queue+" has recovered")
			}
			var got []string
			for _, message := range box.wait(t, 4) {
				got = append(got, subject(t, message))
				if to, err := message.Header.AddressList("To"); len(to) != 2 {
					t.Errorf("recipients: %v, %v", to, err)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAMailThatRedisDoesNotKnowOfIsNotRepeatedByAReplicaThatReachesRedis(t *testing.T) {
	t.Parallel()
	r, box := newRig(t, testenv.New(t)), newMailbox(t)
	r.mailTo(box.url)
	connected := r.start()
	proxy := testenv.NewProxy(t, r.settings.RedisURL)
	r.settings.RedisURL = proxy.URL
	proxy.Refuse(true)
	r.start()
	box.wait(t, 1)

	must(t, r.redis.Set(t.Context(), r.keys.source(), "no list", 0).Err())
	connected.waitMailConsidered()
	must(t, r.redis.Del(t.Context(), r.keys.source()).Err())
	proxy.Refuse(false)

	if second := subject(t, box.wait(t, 2)[1]); !strings.HasSuffix(second, "has recovered") {
		t.Errorf("the second mail is %q", second)
	}
}

func TestStalledMailServerHoldsNothingUpAndGetsTheMailsLater(t *testing.T) {
	t.Parallel()
	r, box := newRig(t, testenv.New(t)), newMailbox(t)
	proxy := testenv.NewProxy(t, box.url)
	proxy.OnAccept((*testenv.ProxyConn).Stall)
	r.mailTo(proxy.URL)
	r.redis.Set(t.Context(), r.keys.source(), "no list", 0)
	agent := r.start()
	waitStalled(t, proxy)

	r.redis.Del(t.Context(), r.keys.source())
	r.push("a")
	agent.waitShipped(1)
	proxy.CutAll()
	mails := box.wait(t, 2)
	if first, second := subject(t, mails[0]), subject(t, mails[1]); !strings.HasSuffix(first, "failing") || !strings.HasSuffix(second, "recovered") {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestSubjectCannotAddHeaders(t *testing.T) {
	t.Parallel()
	box := newMailbox(t)
	m, err := newMailer(Settings{SMTPUrl: box.url, MailFrom: "a@example.org", MailTo: "b@example.org"}, nil)
	must(t, err)
	const odd = "größe\r\nX-Extra: 1"
	m.post(odd, "body\r\n.\r\nQUIT")
	must(t, m.deliver(t.Context(), <-m.outbox))
	if got := box.wait(t, 1)[0]; subject(t, got) != odd || got.Header.Get("X-Extra") != "" {
		t.Errorf("got the headers %v", got.Header)
	}
}
