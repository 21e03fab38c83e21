package main

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kfrt/kfrt/serving/server"
)

// servingFlags are those of TensorFlow Serving's flags that do not go straight into the configuration.
type servingFlags struct {
	pollSeconds, configPollSeconds int32
	retries, warmUpRounds          int32
	retryMicroseconds              int64
	restTimeoutMilliseconds        uint32
	intraOpThreads, sessionThreads uint16
	warmsUp, usesALTS              bool
	showsVersion                   bool
	channelArguments               []string
}

// These flags of Serving's mean nothing here. Each is accepted, with a warning.
var (
	ignoredSwitches = []string{
		"flush_filesystem_caches", "remove_unused_fields_from_bundle_metagraph", "prefer_tflite_model", "enable_profiler",
		"xla_cpu_compilation_enabled", "xla_gpu_compilation_enabled", "skip_initialize_tpu",
	}
	ignoredSettings = []string{
		"rest_api_num_threads", "grpc_max_threads", "num_load_threads", "num_unload_threads", "tensorflow_inter_op_parallelism",
		"tensorflow_session_config_file", "platform_config_file", "thread_pool_factory_config_file",
		"per_process_gpu_memory_fraction", "num_tflite_pools", "num_tflite_interpreters_per_pool", "mixed_precision",
	}
)

func (f *servingFlags) register(flags *pflag.FlagSet, c *server.Config) {
	flags.Int32Var(&f.pollSeconds, "file_system_poll_wait_seconds", 1, "look for new versions every `N` seconds; 0 for never")
	flags.Int32Var(&f.configPollSeconds, "model_config_file_poll_wait_seconds", 0, "read that file again every `N` seconds")
	flags.BoolVar(&c.Manager.AllowUnavailableLabels, "allow_version_labels_for_unavailable_models", false, "let a new label name a version that is not loaded yet")
	flags.Int32Var(&f.retries, "max_num_load_retries", 5, "try a failed version `N` more times, and whenever its files change")
	flags.Int64Var(&f.retryMicroseconds, "load_retry_interval_micros", 60e6, "wait `N` microseconds between those tries")
	flags.StringSliceVar(&c.Manager.Tags, "saved_model_tags", nil, "the meta graph's `TAGS`, with commas (default: the only one, or serve)")
	flags.BoolVar(&f.warmsUp, "enable_model_warmup", true, "warm a version up before it takes traffic")
	flags.Int32Var(&f.warmUpRounds, "num_request_iterations_for_warmup", 1, "run each warm-up request `N` times")
	flags.StringVar(&c.BatchingParametersFile, "batching_parameters_file", "", "take batch sizes and timeouts from `FILE`")
	flags.BoolVar(&c.Manager.PerModelBatching, "enable_per_model_batching_parameters", false, "take them from a version's batching_params.pbtxt")
	flags.Uint32Var(&f.restTimeoutMilliseconds, "rest_api_timeout_in_ms", 30_000, "give a REST request `N` milliseconds to wait and run")
	flags.BoolVar(&c.Handler.AllowCORS, "rest_api_enable_cors_support", false, "let pages of any origin call the REST routes")
	flags.StringVar(&c.GRPCSocket, "grpc_socket_path", "", "serve gRPC on a Unix socket at `PATH` too")
	flags.StringSliceVar(&f.channelArguments, "grpc_channel_arguments", nil, "`SETTINGS`: grpc.max_connection_age_ms=N, grpc.max_receive_message_length=N")
	flags.StringVar(&c.SSLConfigFile, "ssl_config_file", "", "use TLS for gRPC alone, as `FILE` says")
	flags.StringVar(&c.MonitoringConfigFile, "monitoring_config_file", "", "serve the metrics at the path in `FILE` too")
	flags.BoolVar(&c.Handler.PackTensors, "enable_serialization_as_tensor_content", false, "answer Predict with tensor_content")
	flags.BoolVar(&c.Handler.CheckMethodNames, "enable_signature_method_name_check", false, "classify and regress only with signatures that say so")
	flags.Uint16Var(&f.intraOpThreads, "tensorflow_intra_op_parallelism", 0, "as --threads `N`")
	flags.Uint16Var(&f.sessionThreads, "tensorflow_session_parallelism", 0, "as --threads `N`")
	flags.BoolVar(&f.showsVersion, "version", false, "as kfrt version")

	flags.BoolVar(&f.usesALTS, "use_alts_credentials", false, "")
	flags.Bool("enable_grpc_healthcheck_service", true, "") // It is always on.
	for _, name := range ignoredSwitches {
		flags.Bool(name, false, "")
	}
	for _, name := range ignoredSettings {
		flags.String(name, "", "")
	}
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Usage == "" })
}

// translate turns Serving's units, and its meanings of zero, into the configuration's.
func (f *servingFlags) translate(flags *pflag.FlagSet, c *server.Config) error {
	if f.usesALTS { // To go on without it would leave the port open.
		return usagef("--use_alts_credentials is not supported; use --tls_cert, --tls_key and --tls_client_ca")
	}
	logger := c.Manager.Logger
	for _, name := range slices.Concat(ignoredSwitches, ignoredSettings) {
		if flags.Changed(name) {
			logger.Warn("this flag of TensorFlow Serving's has no effect here", "flag", name)
		}
	}
	if !c.Manager.EnableBatching && (c.BatchingParametersFile != "" || c.Manager.PerModelBatching) {
		return usagef("batching parameters need --enable_batching")
	}
	c.Manager.PollInterval = orNone(time.Duration(f.pollSeconds) * time.Second)
	c.ConfigPollInterval = time.Duration(f.configPollSeconds) * time.Second
	c.Manager.MaxLoadRetries = orNone(int(f.retries))
	c.Manager.RetryInterval = orNone(time.Duration(f.retryMicroseconds) * time.Microsecond)
	c.Manager.WarmUpRounds = max(int(f.warmUpRounds), 1)
	if !f.warmsUp {
		c.Manager.WarmUpRounds = -1
	}
	c.Handler.RESTTimeout = time.Duration(f.restTimeoutMilliseconds) * time.Millisecond
	return f.translateChannelArguments(c, logger)
}

// orNone turns zero into the negative number by which the options say "none", since zero picks their default.
func orNone[T int | time.Duration](value T) T {
	if value == 0 {
		return -1
	}
	return value
}

func (f *servingFlags) translateChannelArguments(c *server.Config, logger *slog.Logger) error {
	for _, argument := range f.channelArguments {
		name, value, _ := strings.Cut(argument, "=")
		number, err := strconv.ParseInt(value, 10, 32)
		switch name {
		case "grpc.max_connection_age_ms":
			c.MaxConnectionAge = time.Duration(max(number, 0)) * time.Millisecond
		case "grpc.max_receive_message_length":
			if c.Handler.MaxRequestBytes == 0 && number > 0 {
				c.Handler.MaxRequestBytes = int(number)
			}
		default:
			logger.Warn("this gRPC channel argument has no effect here", "argument", name)
			continue
		}
		if err != nil {
			return usagef("the gRPC channel argument %s needs a number, not %q", name, value)
		}
	}
	return nil
}
