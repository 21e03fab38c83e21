package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/serving/server"
)

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [MODEL]",
		Short: "Serve models to clients of TensorFlow Serving, KServe and Triton",
		Long: "Serve models to clients of TensorFlow Serving, KServe and Triton, over REST and gRPC.\n\n" +
			"MODEL is one model, or a folder of numbered versions, which is watched for new ones.\n" +
			"TensorFlow Serving's flags and configuration files work too. In a flag's name, - and _ are the same.",
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.register(cmd)
	return cmd
}

// commandLine returns a program's arguments. Under the name of TensorFlow Serving's binary, kfrt is kfrt serve, for
// the deployments that name that binary.
func commandLine(args []string) []string {
	if filepath.Base(args[0]) == "tensorflow_model_server" {
		return append([]string{"serve"}, args[1:]...)
	}
	return args[1:]
}

func (f *serveFlags) run(cmd *cobra.Command, args []string) error {
	if f.showsVersion {
		return versionCommand().RunE(cmd, nil)
	}
	logger, err := f.newLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	config, err := f.complete(cmd.Flags(), args, logger)
	if err != nil {
		return err
	}
	config.Manager.Host, err = hostctx.New(hostctx.Options{Threads: int(f.threads), ISA: f.isa, Logger: logger})
	if err != nil {
		return err
	}
	defer config.Manager.Host.Close()
	defer runtime.KeepAlive(newBallast())

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	loading, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	running, err := server.Start(loading, config)
	if err != nil {
		if loading.Err() != nil {
			return nil // It was told to stop, and has.
		}
		return err
	}
	select {
	case err = <-running.Failed():
	case received := <-signals:
		f.drain(running, received, signals, logger)
	}
	f.shutDown(running, logger)
	return err
}

// newBallast makes the heap look larger to the collector. With a small model it would otherwise run after every few
// hundred requests, and scan every connection's stack each time. The ballast's own pages are never touched.
func newBallast() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, 32<<20)
}

// drain goes on answering while load balancers notice that the server is not ready. Ctrl-C does not wait for that.
func (f *serveFlags) drain(running *server.Server, received os.Signal, signals <-chan os.Signal, logger *slog.Logger) {
	logger.Info("draining", "signal", received.String())
	running.Drain()
	if received == syscall.SIGTERM {
		select {
		case <-time.After(f.drainDelay):
		case <-signals:
		}
	}
}

// shutDown waits for the requests in flight, until the timeout or another signal.
func (f *serveFlags) shutDown(running *server.Server, logger *slog.Logger) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, f.drainTimeout)
	defer cancel()
	if err := running.Shutdown(ctx); err != nil {
		logger.Warn("the requests that were left have been cancelled")
	}
	logger.Info("stopped")
}
