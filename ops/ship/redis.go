package ship

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The library's errors quote parts of the URL, which may be parts of a password.
var errRedisURL = errors.New("WARRENER_REDIS_URL is not like redis://user:password@host:6379/0, rediss://host, " +
	"unix:///path?db=0 or redis://sentinel:26379/0?master_name=NAME, or has an unknown option")

// The library would print failures on stderr that the transports log themselves.
var silenceRedis = sync.OnceFunc(logging.Disable)

// redisConnector checks the URL and returns a function that gives the one client, made on first use.
// The client never repeats a command: a transport backs off and counts each failure itself.
func redisConnector(url, caFile string, brokerTLS *tls.Config, transports int) (func() *redis.Client, error) {
	parsed, err := parseSecretURL(url)
	if err != nil {
		return nil, fmt.Errorf("WARRENER_REDIS_URL: %w", err)
	}
	silenceRedis()
	// A transport may be waiting, stepping, renewing and looking at once.
	poolSize := 4*transports + 8
	if parsed.Query().Has("master_name") {
		options, err := redis.ParseFailoverURL(url)
		if err != nil || options.MasterName == "" || options.ReplicaOnly || options.RouteByLatency || options.RouteRandomly {
			return nil, errRedisURL
		}
		options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
		options.PoolSize = max(options.PoolSize, poolSize)
		return sync.OnceValue(func() *redis.Client { return redis.NewFailoverClient(options) }),
			secure(options.TLSConfig, caFile, brokerTLS)
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errRedisURL
	}
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	options.PoolSize = max(options.PoolSize, poolSize)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return sync.OnceValue(func() *redis.Client { return redis.NewClient(options) }), secure(options.TLSConfig, caFile, brokerTLS)
}

// secure completes the TLS settings of a rediss URL; config is nil for any other.
func secure(config *tls.Config, caFile string, brokerTLS *tls.Config) error {
	if config == nil {
		if caFile != "" {
			return errors.New("WARRENER_REDIS_CA_FILE is set, but WARRENER_REDIS_URL does not start with rediss://")
		}
		return nil
	}
	config.ServerName = "" // so that each host that Sentinel names is checked under its own name
	if brokerTLS != nil {
		config.Certificates = brokerTLS.Certificates
	}
	if caFile == "" {
		return nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return fmt.Errorf("WARRENER_REDIS_CA_FILE: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("WARRENER_REDIS_CA_FILE: %s holds no PEM certificate", caFile)
	}
	return nil
}
