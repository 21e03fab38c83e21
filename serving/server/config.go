package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"time"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/tfconfig"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
)

// Config describes a whole server. Files in TensorFlow Serving's formats have the names of its flags.
type Config struct {
	// Models is served unless there is a ModelConfigFile, or a Repository: a folder with a folder for each model.
	Models          []serving.Model
	ModelConfigFile string
	Repository      string
	// ConfigPollInterval is the time between two readings of that file or folder. Default: it is read once.
	ConfigPollInterval time.Duration
	// MustLoad makes [Start] fail if a model has no version that loads. By default the server waits, not ready.
	MustLoad bool

	// RESTAddress and GRPCAddress are TCP addresses, and GRPCSocket is the path of a Unix socket. Each may be empty.
	RESTAddress, GRPCAddress, GRPCSocket string
	// HealthAddress serves only liveness, readiness and metrics, and never with TLS.
	HealthAddress string
	// MaxConnectionAge makes gRPC clients connect again, and so spread over new replicas. Default: no bound.
	MaxConnectionAge time.Duration

	// TLSCertFile and TLSKeyFile, in PEM, turn TLS on for REST and gRPC. With TLSClientCAFile, clients need a certificate.
	TLSCertFile, TLSKeyFile, TLSClientCAFile string
	// SSLConfigFile does the same for gRPC alone.
	SSLConfigFile          string
	BatchingParametersFile string
	MonitoringConfigFile   string

	// Manager and Handler are passed on, with Metrics set, and with the manager's Logger for both.
	Manager serving.Options
	Handler Options
}

// metricsPath is served beside /metrics. It is empty if the monitoring configuration turns it off.
func (c *Config) metricsPath() (string, error) {
	const defaultPath = "/monitoring/prometheus/metrics"
	if c.MonitoringConfigFile == "" {
		return defaultPath, nil
	}
	var monitoring tfservingpb.MonitoringConfig
	if err := tfconfig.Read(c.MonitoringConfigFile, &monitoring); err != nil || !monitoring.GetPrometheusConfig().GetEnable() {
		return "", err
	}
	return "/" + strings.TrimPrefix(cmp.Or(monitoring.GetPrometheusConfig().GetPath(), defaultPath), "/"), nil
}

// tlsConfigs returns nil for a port without TLS.
func (c *Config) tlsConfigs() (forREST, forGRPC *tls.Config, err error) {
	if c.TLSCertFile+c.TLSKeyFile+c.TLSClientCAFile != "" {
		if c.SSLConfigFile != "" {
			return nil, nil, status.Errorf(status.InvalidArgument, "give either an SSL configuration file or certificate files, not both")
		}
		both, err := c.readCertificateFiles()
		return both, both, err
	}
	if c.SSLConfigFile == "" {
		return nil, nil, nil
	}
	var ssl tfservingpb.SSLConfig
	if err := tfconfig.Read(c.SSLConfigFile, &ssl); err != nil {
		return nil, nil, err
	}
	forGRPC, err = newTLSConfig([]byte(ssl.GetServerCert()), []byte(ssl.GetServerKey()), []byte(ssl.GetCustomCa()), ssl.GetClientVerify())
	return nil, forGRPC, status.Annotate(err, "%q", c.SSLConfigFile)
}

func (c *Config) readCertificateFiles() (*tls.Config, error) {
	if c.TLSCertFile == "" || c.TLSKeyFile == "" {
		return nil, status.Errorf(status.InvalidArgument, "TLS needs both a certificate file and a key file")
	}
	certificate, certificateErr := os.ReadFile(c.TLSCertFile)
	key, keyErr := os.ReadFile(c.TLSKeyFile)
	var authorities []byte
	var authoritiesErr error
	if c.TLSClientCAFile != "" {
		authorities, authoritiesErr = os.ReadFile(c.TLSClientCAFile)
	}
	if err := cmp.Or(certificateErr, keyErr, authoritiesErr); err != nil {
		return nil, status.From(err)
	}
	return newTLSConfig(certificate, key, authorities, c.TLSClientCAFile != "")
}

func newTLSConfig(certificate, key, authorities []byte, verifiesClients bool) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "the server's certificate and key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if verifiesClients {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(authorities) {
			return nil, status.Errorf(status.InvalidArgument, "the authority for clients' certificates holds no certificate in PEM")
		}
	}
	return config, nil
}
