package ship

import (
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestBadSettingsAreNamedAndShowNoSecret(t *testing.T) {
	good := map[string]string{
		"REDIS_URL": "redis://localhost", "SHIP_QUEUES": "logs", "SHIP_FORMAT": "lines",
		"SMTP_URL": "smtp://localhost", "MAIL_FROM": "a@example.org", "MAIL_TO": "b@example.org",
	}
	bad := map[string][]string{
		"REDIS_URL": {
			"localhost:6379", "http://:s3cret@host", "redis://:s3cret/x@host", "redis://:1/s3cret@host", "redis://:1#s3cret@host",
			"redis://:1?s3cret@host", "redis://:s3cret%@host", "redis://host/s3cret", "redis://host?s3cret=1",
			"redis://host?master_name=m&replica_only=true&password=s3cret",
		},
		"REDIS_URL_FILE":     {"beside-the-url"},
		"REDIS_CA_FILE":      {"without-tls.pem"},
		"SHIP_QUEUES":        {"warrener.commands", "a,warrener.journal", "amq.logs", strings.Repeat("q", 252)},
		"SHIP_EXCHANGE":      {"warrener.control", "warrener.events", "a\nb"},
		"SHIP_EXCHANGE_TYPE": {"topics"},
		"SHIP_FORMAT":        {"json"},
		"SHIP_CHUNK":         {"0", "2001"},
		"SMTP_URL":           {"", "localhost:25", "smtp://u:1/s3cret@host", "imap://u:s3cret@host", "smtp://host:99999"},
		"MAIL_FROM":          {"nobody", "a@example.org\r\nBcc: c@example.org"},
		"MAIL_TO":            {"", "a@example.org b@example.org"},
		"MAIL_AFTER":         {"-1s"},
	}
	dialer, err := broker.Settings{}.Dialer()
	must(t, err)
	load := func(t *testing.T, name, value string) error {
		for name, value := range good {
			t.Setenv("WARRENER_"+name, value)
		}
		t.Setenv("WARRENER_"+name, value)
		var settings Settings
		must(t, envconfig.Process("WARRENER", &settings))
		_, err := New(settings, dialer, nil, nil, protocol.DefaultNames, "test", slog.New(slog.DiscardHandler))
		return err
	}
	must(t, load(t, "SHIP_QUEUES", "\uFEFF a ,b\r\n"))
	for name, values := range bad {
		t.Run(name, func(t *testing.T) {
			for _, value := range values {
				if got := text(load(t, name, value)); !strings.Contains(got, "WARRENER_"+name) || strings.Contains(got, "s3cret") {
					t.Errorf("%q gave the error %q", value, got)
				}
			}
		})
	}
}

func TestEveryFormOfRedisURLShips(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "ship") // short, as the path of a socket must be
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	certificate, key := writeLoopbackCertificate(t, dir)
	server := testenv.StartRedis(t, "requirepass s3/cret", "unixsocket "+dir+"/redis.sock",
		"tls-port @PORT@", "tls-auth-clients no", "tls-cert-file "+certificate, "tls-key-file "+key)
	plain := strings.Replace(server.URL, "//", "//:s3%2Fcret@", 1) + "/3"
	secure := "rediss://default:s3%2Fcret@127.0.0.1:" + server.SparePort + "/3"
	r := newRigOn(t, testenv.New(t), plain)

	for url, problem := range map[string]string{strings.Replace(plain, "s3%2F", "wrong-se", 1): "WRONGPASS", secure: "certificate"} {
		r.settings.RedisURL = url
		agent := r.start()
		if got := agent.waitFailing(problem).Error; strings.Contains(got, "cret") {
			t.Errorf("the error shows the password: %s", got)
		}
		agent.stop()
	}
	for i, url := range []string{plain, "unix://:s3%2Fcret@" + dir + "/redis.sock?db=3", secure} {
		r.settings.RedisURL = url
		if url == secure {
			r.settings.RedisCaFile = certificate
		}
		r.push("item")
		agent := r.start()
		agent.waitShipped(i + 1)
		agent.stop()
		r.WantBodies(r.queue, "item")
	}
}

func writeLoopbackCertificate(t *testing.T, dir string) (certificate, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certificate, key
}
