package broker

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

// behindTLS serves the broker over TLS, under a certificate for 127.0.0.1 and example.com.
func behindTLS(t *testing.T, brokerURL string) (secureURL, caFile string) {
	t.Helper()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	address, _ := url.Parse(brokerURL)
	target := address.Host
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go forward(client, server)
			go forward(server, client)
		}
	}()
	address.Scheme, address.Host = "amqps", listener.Addr().String()
	return address.String(), caFile
}

func TestTLSTrustsOnlyWhatTheSettingsOrTheURLName(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	secure, caFile := behindTLS(t, env.AMQPURL)
	trusting := secure + "?cacertfile=" + url.QueryEscape(caFile)
	for name, c := range map[string]struct {
		settings Settings
		refusal  string
	}{
		"the setting":           {Settings{AmqpURL: secure, TLSCaFile: caFile}, ""},
		"the URL":               {Settings{AmqpURL: trusting}, ""},
		"a name that it has":    {Settings{AmqpURL: trusting + "&server_name_indication=example.com"}, ""},
		"a name that it lacks":  {Settings{AmqpURL: trusting + "&server_name_indication=other.test"}, "other.test"},
		"an unknown authority":  {Settings{AmqpURL: secure}, "certificate"},
		"a missing certificate": {Settings{AmqpURL: trusting + "&certfile=gone&keyfile=gone"}, "certfile"},
	} {
		dialer, err := c.settings.Dialer()
		if err != nil {
			t.Fatal(err)
		}
		conn, err := dialer.Dial(t.Context(), "", "test")
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: %v", name, err)
		}
		if err != nil {
			continue
		}
		large := Message{Key: env.Queue(), Publishing: amqp.Publishing{Body: make([]byte, 3*socketBuffer)}}
		if got := outcomes(t, conn, func() {}, large); got[0] != Confirmed {
			t.Errorf("%s: the outcome is %v", name, got)
		}
		conn.Close()
	}
}
