package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	netmail "net/mail"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/wneessen/go-mail"

	"github.com/warrener/warrener/internal/broker"
)

const (
	outboxSize = 256
	// mailPatience is how long a mail is retried, which also delays those behind it.
	mailPatience = 15 * time.Minute
)

// mailer sends mails in order, on a goroutine of its own.
type mailer struct {
	host    string
	options []mail.Option
	from    *netmail.Address
	to      []*netmail.Address
	after   time.Duration
	outbox  chan *mail.Msg
	log     *slog.Logger
}

// newMailer returns nil if no mail is wanted.
func newMailer(s Settings, log *slog.Logger) (*mailer, error) {
	url, err := broker.Secret("WARRENER_SMTP_URL", s.SMTPUrl, s.SMTPUrlFile)
	from, to := strings.TrimSpace(s.MailFrom), strings.Trim(s.MailTo, ", \t\r\n")
	switch {
	case err != nil || url+from+to == "":
		return nil, err
	case url == "" || from == "" || to == "":
		return nil, errors.New("mail needs all of WARRENER_SMTP_URL, WARRENER_MAIL_FROM and WARRENER_MAIL_TO")
	case s.MailAfter < 0:
		return nil, errors.New("WARRENER_MAIL_AFTER must not be negative")
	}
	m := &mailer{after: s.MailAfter, outbox: make(chan *mail.Msg, outboxSize), log: log}
	m.from, err = netmail.ParseAddress(from)
	if err != nil {
		return nil, fmt.Errorf("WARRENER_MAIL_FROM: %w", err)
	}
	m.to, err = netmail.ParseAddressList(to)
	if err != nil {
		return nil, fmt.Errorf("WARRENER_MAIL_TO: %w", err)
	}
	if err := m.setServer(url); err != nil {
		return nil, fmt.Errorf("WARRENER_SMTP_URL: %w", err)
	}
	return m, nil
}

func (m *mailer) setServer(url string) error {
	server, err := parseSecretURL(url)
	if err != nil {
		return err
	}
	m.host = server.Hostname()
	usualPort := map[string]string{"smtp": "25", "smtps": "465"}[server.Scheme]
	port, err := strconv.ParseUint(cmp.Or(server.Port(), usualPort), 10, 16)
	if err != nil || port == 0 || usualPort == "" || m.host == "" || server.RawQuery != "" {
		return errors.New("not like smtp://user:password@host:587 or smtps://host")
	}
	m.options = []mail.Option{mail.WithPort(int(port))}
	switch {
	case server.Scheme == "smtps":
		m.options = append(m.options, mail.WithSSL())
	case m.host == "localhost" || net.ParseIP(m.host).IsLoopback(): // a local relay's certificate is rarely valid
		m.options = append(m.options, mail.WithTLSPolicy(mail.NoTLS))
	case server.User == nil:
		m.options = append(m.options, mail.WithTLSPolicy(mail.TLSOpportunistic))
	default:
		m.options = append(m.options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if server.User != nil {
		password, _ := server.User.Password()
		m.options = append(m.options, mail.WithUsername(server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return nil
}

// post never waits.
func (m *mailer) post(subject, body string) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	message.ToMailAddress(m.to...)
	message.Subject(subject)
	message.SetDate()
	message.SetMessageID()
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, body)
	select {
	case m.outbox <- message:
	default:
		m.log.Error("dropped a mail because too many are waiting", "subject", subject)
	}
}

func (m *mailer) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-m.outbox:
			_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, m.deliver(ctx, message) },
				backoff.WithMaxElapsedTime(mailPatience),
				backoff.WithNotify(func(err error, _ time.Duration) { m.log.Warn("cannot send a mail yet", "error", err) }))
			if err != nil {
				m.log.Error("gave up on a mail", "error", err)
			}
		}
	}
}

func (m *mailer) deliver(ctx context.Context, message *mail.Msg) error {
	client, err := mail.NewClient(m.host, m.options...)
	if err != nil {
		return err
	}
	// Once connected the library heeds only its own timeout, which must not delay a shutdown.
	sent := make(chan error, 1)
	go func() {
		err := client.DialAndSendWithContext(ctx, message)
		if message.IsDelivered() { // a failed goodbye is no reason to send it again
			err = nil
		}
		sent <- err
	}()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
