package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

const (
	// tokenInterval is how often an open connection looks for a fresh token.
	tokenInterval = time.Second
	// tokenRetry is how long it waits after the broker has not accepted one.
	tokenRetry = 5 * time.Second
)

// Login is what a URL says about who connects.
type Login struct {
	// User may be empty, or wrong, with a token or a certificate: RabbitMQ then takes the name from those.
	User, Password string
	// Certificate is set if the client certificate is the login.
	Certificate bool
}

var webToken = regexp.MustCompile(`^eyJ[\w-]+\.[\w-]+\.[\w-]*$`)

// LoginOf reads the login that is written in a URL.
func LoginOf(written *url.Userinfo) Login {
	password, _ := written.Password()
	return Login{User: written.Username(), Password: password}
}

func amqpLogin(raw string, uri amqp.URI) Login {
	if !slices.ContainsFunc(uri.AuthMechanism, func(name string) bool { return strings.EqualFold(name, "external") }) {
		return Login{User: uri.Username, Password: uri.Password}
	}
	// The library fills in guest for what the URL leaves out.
	written, _ := url.Parse(raw) // The library has parsed it already.
	login := LoginOf(written.User)
	login.Certificate = true
	return login
}

// IsToken reports whether the password is an OAuth 2 token.
func (l Login) IsToken() bool {
	return l.User == "" && l.Password != "" || webToken.MatchString(l.Password)
}

// String names the login for an error, without its secret.
func (l Login) String() string {
	switch {
	case l.Certificate:
		return "the client certificate"
	case l.IsToken():
		return "the token"
	}
	return fmt.Sprintf("user %q", l.User)
}

// Login is the newest login that the settings give.
func (d *Dialer) Login() Login { return d.urls.Get()[0].login }

// User is the name by which RabbitMQ knows the login. With a token or a certificate it is empty until the first Dial.
// It does no I/O, so it gives a new user from the URL's file only once something has read that.
func (d *Dialer) User() string {
	if login := d.urls.last()[0].login; !login.Certificate && !login.IsToken() {
		return login.User
	}
	return d.identity.Load().user
}

// identity is a token or a certificate that the broker has accepted, and the name that it gave it.
type identity struct {
	login Login
	user  string
}

// userOf gives the name of a node's login. It asks the broker once for each token or certificate, because
// the broker's own configuration decides which claim, or which part of the subject, is the name.
func (d *Dialer) userOf(ctx context.Context, node node, vhost string) (string, error) {
	if !node.login.Certificate && !node.login.IsToken() {
		return node.login.User, nil
	}
	select {
	case d.identifying <- struct{}{}:
		defer func() { <-d.identifying }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	known := d.identity.Load()
	if known.login == node.login {
		return known.user, nil
	}
	// The question is a publish, after which any alarm would block the connection, so it gets its own.
	conn, err := d.connect(ctx, node, vhost, "login check", "")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer conn.AbortAfter(ctx, 0)()
	told, err := askUser(conn)
	if err != nil {
		return "", err
	}
	user := cmp.Or(told, known.user, node.login.User)
	if user == "" {
		return "", protocol.Errorf(protocol.CodeBadRequest,
			"RabbitMQ accepts %s but does not tell its user name, as with the impersonator tag or during an alarm", node.login).
			WithHint("write the name into WARRENER_AMQP_URL, percent-encoded, as in amqps://NAME@host or amqps://NAME:TOKEN@host")
	}
	d.identity.Store(&identity{node.login, user})
	return user, nil
}

var namedUser = regexp.MustCompile(`(?s)(?:authenticated user was|refused for user) '(.*)'$`)

// askUser publishes, to no queue, a message with a false user_id. The broker refuses it for that, or for
// want of permission, and names the user either way. The name is empty if the broker does not refuse.
func askUser(conn *Conn) (string, error) {
	channel, err := conn.Channel()
	if err != nil {
		return "", err
	}
	if err := channel.Confirm(false); err != nil {
		return "", err
	}
	closes := channel.NotifyClose(make(chan *amqp.Error, 1))
	blocks := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	confirm, err := channel.PublishWithDeferredConfirm("", "", false, false, amqp.Publishing{UserId: "?"})
	if err != nil {
		return "", err
	}
	select {
	case _, blocked := <-blocks:
		if blocked {
			conn.Abort()
			return "", nil
		}
	case <-confirm.Done():
		if confirm.Acked() {
			return "", nil
		}
	}
	refusal := cmp.Or(<-closes, amqp.ErrClosed)
	if !Refused(refusal, amqp.PreconditionFailed) && !Refused(refusal, amqp.AccessRefused) {
		return "", refusal
	}
	if match := namedUser.FindStringSubmatch(refusal.Reason); match != nil {
		return match[1], nil
	}
	return "", nil
}

// renewToken gives conn each fresh token from the URL's file, until conn ends.
// RabbitMQ stops serving a connection once its token has expired.
func (d *Dialer) renewToken(conn *Conn, index int, inUse Login) {
	for wait := tokenInterval; ; {
		select {
		case <-conn.Done():
			return
		case <-time.After(wait):
		}
		fresh := d.urls.Get()[index]
		if fresh.login == inUse {
			continue
		}
		wait = tokenRetry
		if d.updateSecret(conn, fresh) == nil {
			inUse, wait = fresh.login, tokenInterval
		}
	}
}

// updateSecret has userOf try the token first, because RabbitMQ closes a connection that offers a bad one.
func (d *Dialer) updateSecret(conn *Conn, fresh node) error {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	user, err := d.userOf(ctx, fresh, conn.Config.Vhost)
	if err != nil {
		return err
	}
	if user != conn.User || !fresh.login.IsToken() {
		return errors.New("the fresh login is not a token of the connection's user")
	}
	return conn.UpdateSecret(fresh.login.Password, "the token was renewed")
}
