//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/server"
)

// parseServe returns the configuration for a command line, and what has been logged.
func parseServe(t *testing.T, args ...string) (server.Config, string) {
	var f serveFlags
	cmd := new(cobra.Command)
	f.register(cmd)
	require.NoError(t, cmd.ParseFlags(args))
	var log strings.Builder
	logger, err := f.newLogger(&log)
	require.NoError(t, err)
	config, err := f.complete(cmd.Flags(), cmd.Flags().Args(), logger)
	require.NoError(t, err)
	return config, log.String()
}

func TestServeNeedsOnlyAModelAndStaysOnLoopback(t *testing.T) {
	t.Setenv("KFRT_SERVE_HOST", "")
	config, log := parseServe(t, digitsModel)
	assert.Equal(t, []serving.Model{{Name: "model", BasePath: digitsModel}}, config.Models)
	assert.Equal(t, "127.0.0.1:8500", config.GRPCAddress)
	assert.Equal(t, "127.0.0.1:8501", config.RESTAddress)
	assert.Empty(t, config.Handler.ReloadRoot)
	assert.Empty(t, log)
}

func TestServeTakesServingsFlagsAndEnvironment(t *testing.T) {
	t.Setenv("MODEL_BASE_PATH", "/models")
	t.Setenv("MODEL_NAME", "ranker")
	config, log := parseServe(t, "--enable_batching=true", "--file-system-poll-wait-seconds=0", "--rest_api_timeout_in_ms=250",
		"--rest_api_num_threads=48", "--grpc_channel_arguments=grpc.max_connection_age_ms=2000")
	assert.Equal(t, []serving.Model{{Name: "ranker", BasePath: "/models/ranker"}}, config.Models)
	assert.True(t, config.Manager.EnableBatching)
	assert.Negative(t, config.Manager.PollInterval)
	assert.Equal(t, 250*time.Millisecond, config.Handler.RESTTimeout)
	assert.Equal(t, 2*time.Second, config.MaxConnectionAge)
	assert.Equal(t, 1, strings.Count(log, "\n"), log)
	assert.Contains(t, log, "rest_api_num_threads")
	assert.Equal(t, []string{"serve", "--port=1"}, commandLine([]string{"/usr/bin/tensorflow_model_server", "--port=1"}))
}

func TestServeRefusesMistakes(t *testing.T) {
	t.Setenv("MODEL_BASE_PATH", "")
	assert.Contains(t, fail(t, exitUsage, "serve"), "expected a MODEL")
	assert.Contains(t, fail(t, exitUsage, "serve", digitsModel, "--model_base_path=a"), "only one of")
	assert.Contains(t, fail(t, exitUsage, "serve", digitsModel, "--use_alts_credentials"), "not supported")
	assert.Contains(t, fail(t, exitUsage, "serve", digitsModel, "--batching_parameters_file=a"), "--enable_batching")
	assert.Contains(t, fail(t, exitFailure, "serve", t.TempDir()), "neither a model nor")
}

func TestSIGTERMFailsReadinessDrainsAndExitsZero(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().(*net.TCPAddr)
	require.NoError(t, listener.Close())
	exited := make(chan int)
	go func() {
		args := []string{"serve", digitsModel, "--host=127.0.0.1", "--port=0", fmt.Sprint("--rest_api_port=", address.Port), "--drain_delay=1h"}
		exited <- execute(args, io.Discard, io.Discard)
	}()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	answers := func(path string, code int) func() bool {
		return func() bool {
			response, err := client.Get("http://" + address.String() + path)
			return err == nil && response.Body.Close() == nil && response.StatusCode == code
		}
	}
	require.Eventually(t, answers("/v2/health/ready", http.StatusOK), time.Minute, 5*time.Millisecond)

	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	require.Eventually(t, answers("/v2/health/ready", http.StatusServiceUnavailable), time.Minute, 5*time.Millisecond)
	seven, err := os.Open("../../examples/digits/seven.json")
	require.NoError(t, err)
	response, err := client.Post("http://"+address.String()+"/v1/models/model:predict", "application/json", seven)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	assert.Contains(t, string(reply), `{"predictions":[{"digit":7,`)

	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM)) // A second signal ends the delay.
	assert.Zero(t, <-exited)
}

func TestTheLibraryLinksNothingOfTheServer(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "../..").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "kfrt/engine\n")
	assert.NotRegexp(t, "kfrt/serving|grpc|prometheus", string(packages))
}
