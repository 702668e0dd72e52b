package broker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadSettingIsNamedWithoutItsPassword(t *testing.T) {
	for _, test := range []struct {
		settings Settings
		want     string
	}{
		{Settings{AmqpURL: "http://user:hunter2@host"}, "WARRENER_AMQP_URL"},
		{Settings{AmqpURL: "amqp://user:hunter2%zz@host"}, "WARRENER_AMQP_URL"},
		{Settings{AmqpURL: "amqp://user:12/hunter2@host"}, "WARRENER_AMQP_URL"},
		{Settings{AmqpURL: "amqp://user:hunter2@one/a,amqp://user:hunter2@two/b"}, "entry 2"},
		{Settings{AmqpURL: "amqp://user:hunter2@host", AmqpURLFile: "file"}, "both set"},
		{Settings{AmqpURLFile: "missing"}, "WARRENER_AMQP_URL_FILE"},
		{Settings{TLSCaFile: "settings.go"}, "WARRENER_TLS_CA_FILE"},
		{Settings{TLSCertFile: "missing"}, "WARRENER_TLS_KEY_FILE"},
	} {
		_, err := test.settings.Dialer()
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q", test.settings, err, test.want)
		}
	}
}

func TestURLsAreReadAsPeopleSaveThem(t *testing.T) {
	file := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(file, []byte("\uFEFFamqp://u:a,b@one/v , AMQP://u:a,b@two/v,\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	dialer, err := Settings{AmqpURLFile: file}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	if uris := dialer.URIs(); len(uris) != 2 || uris[1].Host != "two" || uris[1].Password != "a,b" || uris[1].Vhost != "v" {
		t.Errorf("got %+v", uris)
	}
}
