package main

import (
	"cmp"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/server"
)

// serveFlags holds a server's configuration, and the flags that have to be translated for it.
type serveFlags struct {
	config server.Config

	name, basePath                 string
	host                           string
	grpcPort, restPort, healthPort uint16
	drainDelay, drainTimeout       time.Duration
	logFormat, logLevel            string
	threads                        uint16
	isa                            string
	// load holds the flags on loading that serve shares with the other commands.
	load callFlags
	servingFlags
}

func (f *serveFlags) register(cmd *cobra.Command) {
	c := &f.config
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "-", "_"))
	})
	flags.StringVar(&f.name, "model_name", "", "the `NAME` by which clients ask for the model (default: that of MODEL's folder)")
	flags.StringVar(&f.basePath, "model_base_path", "", "as MODEL, but the server waits for a version if the `FOLDER` has none")
	flags.StringVar(&c.ModelConfigFile, "model_config_file", "", "serve the models that `FILE` lists, with their policies and labels")
	flags.StringVar(&c.Repository, "model_repository", "", "serve each folder in `FOLDER` under its name, as Triton does")

	flags.StringVar(&f.host, "host", cmp.Or(os.Getenv("KFRT_SERVE_HOST"), "127.0.0.1"), "listen on this `ADDRESS`, or with 0.0.0.0 on all; also $KFRT_SERVE_HOST")
	flags.Uint16Var(&f.grpcPort, "port", 8500, "the `PORT` for gRPC; 0 for none")
	flags.Uint16Var(&f.restPort, "rest_api_port", 8501, "the `PORT` for REST, health and metrics; 0 for none")
	flags.Uint16Var(&f.healthPort, "health_port", 0, "another `PORT` for health and metrics alone, never with TLS")
	flags.StringVar(&c.TLSCertFile, "tls_cert", "", "use TLS, with the certificate in `FILE`")
	flags.StringVar(&c.TLSKeyFile, "tls_key", "", "the certificate's key, in `FILE`")
	flags.StringVar(&c.TLSClientCAFile, "tls_client_ca", "", "admit only clients with a certificate from the authority in `FILE`")
	flags.StringVar(&c.Handler.ReloadRoot, "allow_config_reload", "", "let clients replace the list of models, with base paths inside `FOLDER`")

	flags.BoolVar(&c.Manager.EnableBatching, "enable_batching", false, "run the requests that have to wait together")
	flags.IntVar(&c.Handler.MaxRequestBytes, "max_request_bytes", 0, "refuse a request of more than `N` bytes (default 64 MiB)")
	flags.Int64Var(&c.Handler.MaxBytesInFlight, "max_bytes_in_flight", 0, "let all requests together hold `N` bytes (default 512 MiB, or 8 of the largest)")
	flags.DurationVar(&c.Manager.Batching.MaxQueueDelay, "max_queue_delay", 5*time.Second, "refuse a request that would wait longer than this `TIME`")
	flags.DurationVar(&c.Handler.ClientTimeout, "client_timeout", 30*time.Second, "the `TIME` that a client has to send a request, or take a reply")
	flags.DurationVar(&c.Manager.LoadTimeout, "load_timeout", 10*time.Minute, "the `TIME` that a version has to load and warm up")
	flags.DurationVar(&f.drainDelay, "drain_delay", 3*time.Second, "after SIGTERM, answer for this `TIME` while not ready")
	flags.DurationVar(&f.drainTimeout, "drain_timeout", 25*time.Second, "then wait this `TIME` for the requests in flight")

	flags.Uint16Var(&f.threads, "threads", 0, "compute on `N` threads (default: one per core)")
	flags.StringVar(&f.isa, "isa", "", "the instruction set's `NAME`: avx512, avx2, neon or scalar (default: the best)")
	flags.StringVar(&f.load.precision, "precision", "", "the arithmetic's `NAME`: float32 or int8 (default: float32)")
	flags.BoolVar(&f.load.exactMath, "exact_math", false, "give up fast algorithms that spread the error of an outlier to its neighbours")
	flags.BoolVar(&f.load.followLinks, "follow_links", false, "follow symbolic links that lead out of a version's folder")
	flags.StringVar(&f.load.files, "allow_files", "", "let models read the files in `FOLDER`, beside their own")
	f.load.foreign.register(cmd)
	flags.StringVar(&f.logFormat, "log_format", "text", "the log's `FORMAT`: text or json")
	flags.StringVar(&f.logLevel, "log_level", "info", "the least `LEVEL` to log: debug, info, warn or error")

	f.servingFlags.register(flags, c)
}

func (f *serveFlags) newLogger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, usagef("--log_level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, usagef("--log_format must be text or json")
}

// complete returns the configuration, with all but its host context.
func (f *serveFlags) complete(flags *pflag.FlagSet, args []string, logger *slog.Logger) (server.Config, error) {
	c := f.config
	c.Manager.Logger = logger
	c.Manager.Load = f.load.load
	c.GRPCAddress = f.address(f.grpcPort)
	c.RESTAddress = f.address(f.restPort)
	c.HealthAddress = f.address(f.healthPort)
	if f.threads == 0 {
		f.threads = cmp.Or(f.intraOpThreads, f.sessionThreads)
	}
	if root := c.Handler.ReloadRoot; root != "" {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			return c, usagef("--allow_config_reload takes the folder in which clients may name models, and %q is not one", root)
		}
	}
	if err := f.translate(flags, &c); err != nil {
		return c, err
	}
	return c, f.chooseModels(args, &c)
}

func (f *serveFlags) address(port uint16) string {
	if port == 0 {
		return ""
	}
	return net.JoinHostPort(f.host, strconv.Itoa(int(port)))
}

// chooseModels follows TensorFlow Serving, where a configuration file wins over a base path, and the image takes
// its default for that from the environment.
func (f *serveFlags) chooseModels(args []string, c *server.Config) error {
	hasList := c.ModelConfigFile != "" || c.Repository != ""
	switch {
	case len(args) == 1 && (hasList || f.basePath != "") || c.ModelConfigFile != "" && c.Repository != "":
		return usagef("give only one of MODEL, --model_base_path, --model_config_file and --model_repository")
	case len(args) == 1:
		c.Models = []serving.Model{{Name: cmp.Or(f.name, nameOfModel(args[0])), BasePath: args[0]}}
		c.MustLoad = true
	case c.Repository != "":
		c.ConfigPollInterval = c.Manager.PollInterval
	case hasList:
	case f.basePath != "":
		c.Models = []serving.Model{{Name: cmp.Or(f.name, os.Getenv("MODEL_NAME"), "default"), BasePath: f.basePath}}
	case os.Getenv("MODEL_BASE_PATH") != "":
		folder := cmp.Or(os.Getenv("MODEL_NAME"), "model")
		c.Models = []serving.Model{{Name: cmp.Or(f.name, folder), BasePath: os.Getenv("MODEL_BASE_PATH") + "/" + folder}}
	default:
		return usagef("expected a MODEL, or one of --model_base_path, --model_config_file and --model_repository")
	}
	return nil
}

// nameOfModel is that of a folder, or of a file without its extension.
func nameOfModel(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := filepath.Base(path)
	if strings.HasPrefix(name, "saved_model.") {
		return filepath.Base(filepath.Dir(path))
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}
