package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/kfrt/kfrt/serving/internal/testmodel"
	tfs "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/server"
)

// newCertificate returns a new self-signed certificate for 127.0.0.1 and its key, in PEM. It suits a server or a client.
func newCertificate(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// clientTLS trusts one certificate, and presents another if it is given with its key.
func clientTLS(t *testing.T, trusted string, own ...string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, config.RootCAs.AppendCertsFromPEM([]byte(trusted)))
	if len(own) > 0 {
		pair, err := tls.X509KeyPair([]byte(own[0]), []byte(own[1]))
		require.NoError(t, err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

func (f *fixture) admitsGRPC(config *tls.Config) bool {
	_, err := healthpb.NewHealthClient(f.dial(credentials.NewTLS(config))).Check(f.t.Context(), new(healthpb.HealthCheckRequest))
	return err == nil
}

func TestClientCertificates(t *testing.T) {
	certificate, key := newCertificate(t)
	friend, friendsKey := newCertificate(t)
	stranger, strangersKey := newCertificate(t)
	config := server.Config{TLSCertFile: file(t, certificate), TLSKeyFile: file(t, key), TLSClientCAFile: file(t, friend)}
	f := start(t, config, model(t, "m", testmodel.Adder(1)))
	assert.NotEqual(t, 200, f.get("/v2/health/live").code)
	f.url = "https://" + f.RESTAddress()
	for client, isAdmitted := range map[*tls.Config]bool{
		clientTLS(t, certificate, friend, friendsKey):     true,
		clientTLS(t, certificate, stranger, strangersKey): false,
		clientTLS(t, certificate):                         false,
	} {
		assert.Equal(t, isAdmitted, f.admitsGRPC(client))
		f.client = &http.Client{Transport: &http.Transport{TLSClientConfig: client.Clone(), ForceAttemptHTTP2: true}}
		assert.Equal(t, isAdmitted, f.post("/v1/models/m:predict", rowJSON).code == 200)
		f.client.CloseIdleConnections()
	}
}

func TestSSLConfigFileProtectsGRPCAlone(t *testing.T) {
	certificate, key := newCertificate(t)
	f := start(t, server.Config{SSLConfigFile: file(t, fmt.Sprintf("server_cert: %q server_key: %q", certificate, key))})
	assert.True(t, f.admitsGRPC(clientTLS(t, certificate)))
	f.refuses(predictMethod, new(tfs.PredictRequest), codes.Unavailable, "")
	f.get("/v2/health/live").is(t, 200, "true")
}
